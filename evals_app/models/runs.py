from collections import Counter

from django.db import models
from django.db.models import Q
from django.utils import timezone

from evals_app.grading.outcomes import PENDING, Outcome
from evals_app.models.packs import PackVersion, StoredPack
from evals_app.statistics.floor import Floor
from evals_app.statistics.run_verdict import RunVerdict, run_verdict
from evals_app.trials.results import stored_scores
from harnesses_app.models.base import Owned
from harnesses_app.models.fields import AnyTextField, DocumentField, IdField

OUTCOME_CHOICES = [(outcome.value, outcome.title()) for outcome in Outcome]


class Totals(models.Model):
    """Kept in step with the trial rows, so that lists need not count them."""

    trial_count = models.PositiveIntegerField(default=0)
    passed = models.PositiveIntegerField(default=0)
    failed = models.PositiveIntegerField(default=0)
    errors = models.PositiveIntegerField(default=0)
    skipped = models.PositiveIntegerField(default=0)
    # The failures that a minimum pass rate allows, and the skips that --allow-skips does. Set when the run stops.
    forgiven = models.PositiveIntegerField(default=0)
    forgiven_skips = models.PositiveIntegerField(default=0, db_default=0)
    # The trials that took an answer or a verdict from an earlier run. Set when the run stops.
    reused = models.PositiveIntegerField(default=0, db_default=0)

    class Meta:
        abstract = True

    @property
    def done(self) -> int:
        return self.passed + self.failed + self.errors + self.skipped

    @property
    def result(self) -> RunVerdict:
        return run_verdict(
            trials=self.trial_count,
            passed=self.passed,
            failed=self.failed,
            forgiven_failures=self.forgiven,
            forgiven_skips=self.forgiven_skips,
        )


TOTAL_BY_OUTCOME: dict[str, str] = {
    Outcome.PASS: "passed",
    Outcome.FAIL: "failed",
    Outcome.ERROR: "errors",
    Outcome.SKIP: "skipped",
}


class Run(Owned, Totals):
    class Status(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        FINISHED = "finished"
        CANCELLED = "cancelled"
        INTERRUPTED = "interrupted"

    class Purpose(models.TextChoices):
        ORDINARY = "ordinary"
        SCHEDULED = "scheduled"
        REGRADE = "regrade"
        DRAFT = "draft"
        COMPARISON = "comparison"
        EXPLAIN = "explain"
        EXPERIMENT = "experiment"
        HEALTH = "health"
        # A draft rubric on labelled answers. It is reached only through its RubricDraft.
        RUBRIC = "rubric"

    class WorkedBy(models.TextChoices):
        CLI = "cli"
        WORKERS = "workers"
        # Published or imported: history, which is never worked here.
        NOBODY = "nobody"

    id = IdField(prefix="run")
    status = models.CharField(max_length=16, choices=Status, default=Status.QUEUED)
    purpose = models.CharField(max_length=16, choices=Purpose, default=Purpose.ORDINARY)
    worked_by = models.CharField(max_length=16, choices=WorkedBy)
    options = DocumentField()
    warnings = DocumentField(default=list, blank=True)
    # Why the trials that have not started never will: the code that they are skipped with.
    stop_reason = models.CharField(max_length=32, blank=True, default="")
    regrade_of = models.ForeignKey("self", models.SET_NULL, null=True, blank=True, related_name="regrades")
    created_at = models.DateTimeField(default=timezone.now)
    finished_at = models.DateTimeField(null=True, blank=True)
    created_by = AnyTextField(blank=True, default="")
    schedule = models.ForeignKey("Schedule", models.SET_NULL, null=True, blank=True, related_name="runs")
    # The unfinished runs of one study are worked together, trial by trial in turn.
    study = models.ForeignKey("Study", models.SET_NULL, null=True, blank=True, related_name="runs")
    # Counted only under a limit on cost.
    spent_usd = models.FloatField(default=0)
    git_commit = models.CharField(max_length=64, blank=True, default="")
    git_branch = models.CharField(max_length=255, blank=True, default="")
    ci_url = models.CharField(max_length=2048, blank=True, default="")
    # Digests of the caller's Idempotency-Key, and of the request that came with it.
    request_key = models.CharField(max_length=32, blank=True, default="", editable=False)
    request_digest = models.CharField(max_length=32, blank=True, default="", editable=False)
    # Its transcripts have been dropped.
    is_pruned = models.BooleanField(default=False)

    class Meta:
        indexes = [
            models.Index(fields=["org", "-created_at", "-id"]),
            *(
                models.Index(fields=[name, "org", "-created_at", "-id"])
                for name in ("status", "purpose", "git_branch")
            ),
        ]
        constraints = [
            models.UniqueConstraint(
                fields=["org", "request_key"], condition=~Q(request_key=""), name="one_run_per_key"
            )
        ]

    def __str__(self) -> str:
        return self.id

    @property
    def feeds_stats(self) -> bool:
        return self.purpose in STATS_PURPOSES

    @property
    def may_reuse(self) -> bool:
        """Whether it was started with --reuse, or is a regrade of a run that was."""
        return bool(self.options.get("reuse"))

    @property
    def is_health_check(self) -> bool:
        return self.purpose == Run.Purpose.HEALTH

    @property
    def is_rubric_try(self) -> bool:
        return self.purpose == Run.Purpose.RUBRIC

    @property
    def only_grades(self) -> bool:
        """Whether all its answers come from another run, so that it never calls the agent."""
        return self.purpose in (Run.Purpose.REGRADE, Run.Purpose.RUBRIC)

    @property
    def is_active(self) -> bool:
        return self.status in ACTIVE

    @property
    def is_history(self) -> bool:
        return self.worked_by == Run.WorkedBy.NOBODY


ACTIVE = (Run.Status.QUEUED, Run.Status.RUNNING)
# The runs whose trials count in statistics and trends.
STATS_PURPOSES = (Run.Purpose.ORDINARY, Run.Purpose.SCHEDULED)
# Such runs come by the dozen, and are of interest only on the page that started them.
UNLISTED = (Run.Purpose.EXPLAIN, Run.Purpose.RUBRIC)


class PackRun(Totals):
    """One pack's share of a run. With its version, the snapshot is all that its trials depend on."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="pack_runs")
    pack = models.ForeignKey(StoredPack, models.CASCADE, related_name="pack_runs", db_index=False)
    version = models.ForeignKey(PackVersion, models.RESTRICT, related_name="pack_runs")
    model = models.CharField(max_length=320)
    # NAME@REVISION
    harness = models.CharField(max_length=80)
    agent_digest = models.CharField(max_length=32)
    # The run's, so that a pack's history is read from one index.
    created_at = models.DateTimeField()
    # Set when a run that feeds statistics finishes, unless it reused trials or chose only earlier failures.
    is_in_trends = models.BooleanField(default=False)
    # It has only some of the pack's cases, so its figures say little about the pack.
    is_partial = models.BooleanField(default=False)

    # Worked out when the run stops. The rate is the mean over cases, with its 95% interval.
    pass_rate = models.FloatField(null=True, blank=True)
    pass_rate_low = models.FloatField(null=True, blank=True)
    pass_rate_high = models.FloatField(null=True, blank=True)
    mean_score = models.FloatField(null=True, blank=True)
    # By each score's name: its mean over the graded trials that have it, and how many those are.
    scores = DocumentField(default=dict, blank=True)
    score_trials = DocumentField(default=dict, blank=True)
    median_ms = models.FloatField(null=True, blank=True)
    # The agent's and the judge's together. Null when a price is unknown.
    cost_usd = models.FloatField(null=True, blank=True)

    # By case, for those that have one.
    min_pass_rates = DocumentField(default=dict, blank=True)
    min_pack_pass_rate = models.FloatField(null=True, blank=True)
    snapshot = DocumentField()
    # The entries of the MCP servers that it uses, encrypted because one may hold a token.
    sealed_servers = models.TextField(blank=True, default="", editable=False)
    # A digest of where each model was called, which `runs/endpoints.py` keeps. Null if that was not recorded.
    endpoints = DocumentField(null=True, blank=True, editable=False)

    class Meta:
        ordering = ["id"]
        indexes = [
            models.Index(fields=["pack", "-created_at"]),
            models.Index(fields=["pack", "-created_at"], condition=Q(is_in_trends=True), name="pack_trend"),
            models.Index(
                fields=["pack", "model", "-created_at"], condition=Q(is_in_trends=True), name="model_trend"
            ),
        ]

    def __str__(self) -> str:
        return f"{self.pack} in {self.run_id}"

    @property
    def floor(self) -> Floor | None:
        """How the stored totals stand against the pack's min_pack_pass_rate, if it has one."""
        outcomes = Counter[str]({Outcome.PASS: self.passed, Outcome.FAIL: self.failed})
        return self.floor_given(outcomes, self.forgiven_skips)

    def floor_given(self, outcomes: Counter[str], forgiven_skips: int) -> Floor | None:
        """As `floor`, for a caller that has counted the trials itself."""
        if self.min_pack_pass_rate is None:
            return None
        return Floor(
            rate=self.min_pack_pass_rate,
            trials=self.trial_count - forgiven_skips,
            passed=outcomes[Outcome.PASS],
            failed=outcomes[Outcome.FAIL],
            is_whole_pack=not self.is_partial,
        )


class Lease(models.Model):
    """One process's hold on some trials of a run. Once it lapses, they are free again."""

    id = IdField(prefix="lease")
    run = models.ForeignKey(Run, models.CASCADE, related_name="leases")
    holder = AnyTextField()
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return self.holder


class ProviderNotice(models.Model):
    """What a process that works a run has to tell about its providers, for as long as it keeps saying so."""

    process = models.CharField(max_length=48)
    # With a constraint, writing a notice would have to wait for whoever has locked the run.
    run = models.ForeignKey(Run, models.CASCADE, related_name="+", db_constraint=False)
    # Why its calls are being held back, for people.
    waiting_reason = AnyTextField(blank=True)
    # Each provider's `News`, by its throttle's key, for other processes.
    news = DocumentField()
    expires_at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["process", "run"], name="one_notice_per_process")]

    def __str__(self) -> str:
        return self.waiting_reason or self.process


class Worker(models.Model):
    """A process that works runs, for as long as it keeps saying so."""

    id = IdField(prefix="worker")
    holder = AnyTextField()
    started_at = models.DateTimeField(auto_now_add=True)
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return self.holder


class TrialQuerySet(models.QuerySet["Trial"]):
    def reused(self) -> "TrialQuerySet":
        # A trial that a retry has not reached still has the mark of its last result.
        return self.exclude(reused_from="").exclude(outcome__in=[PENDING, Outcome.SKIP])


class Trial(models.Model):
    """The narrow row that lists read. The answer and the events are in TrialDetail."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="trials", db_index=False)
    pack_run = models.ForeignKey(PackRun, models.CASCADE, related_name="trials", db_index=False)
    case = models.CharField(max_length=512)
    # The case's place in its pack.
    position = models.PositiveIntegerField()
    repeat = models.PositiveIntegerField()

    lease = models.ForeignKey(
        Lease, models.DO_NOTHING, null=True, blank=True, db_index=False, db_constraint=False
    )
    # How often a process died while it held this trial.
    losses = models.PositiveSmallIntegerField(db_default=0)
    # Its stored answer is to be graded, without asking the agent again.
    is_answered = models.BooleanField(db_default=False)
    # Until it is done: an earlier run's judgements, by the digest of what the judge saw, which may fit a new answer.
    earlier_judgements = DocumentField(null=True, blank=True, editable=False)

    # Blank until the trial is done.
    outcome = models.CharField(max_length=8, choices=OUTCOME_CHOICES, blank=True, db_default="")
    error_code = models.CharField(max_length=48, blank=True, db_default="")
    reason = AnyTextField(blank=True, db_default="")
    # The judge's. If the rubric has criteria, it is their mean.
    score = models.FloatField(null=True, blank=True)
    # Read it through `named_scores`.
    scores = DocumentField(null=True, blank=True)
    started_at = models.DateTimeField(null=True, blank=True)
    duration_ms = models.PositiveIntegerField(db_default=0)
    tokens = models.PositiveBigIntegerField(db_default=0)
    cost_usd = models.FloatField(null=True, blank=True, db_default=0.0)
    judge_cost_usd = models.FloatField(null=True, blank=True, db_default=0.0)
    user_cost_usd = models.FloatField(null=True, blank=True, db_default=0.0)
    # The id of the run that paid for its answer or for one of its verdicts, if that is another run.
    reused_from = models.CharField(max_length=48, blank=True, db_default="")

    # `trials/search_columns.py` works out these four.
    # Labels hang on this. It is blank if there is no answer.
    answer_key = models.CharField(max_length=32, blank=True, db_default="", editable=False)
    # The rubric with its judge, and that judge's own verdict. Both are empty unless it scored every criterion.
    judge_key = models.CharField(max_length=32, blank=True, db_default="", editable=False)
    judge_passed = models.BooleanField(null=True, blank=True)
    # The names of the checks and criteria that it failed, with a line break before and after each.
    failed_checks = AnyTextField(blank=True, db_default="")

    objects = TrialQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["pack_run", "case", "repeat"], name="one_trial_per_repeat")
        ]
        indexes = [
            models.Index(fields=["run", "outcome", "id"]),
            models.Index(
                fields=["judge_key", "answer_key"],
                condition=Q(judge_passed__isnull=False),
                name="judged_answers",
            ),
        ]

    def __str__(self) -> str:
        return f"{self.case} #{self.repeat}"

    @property
    def public_id(self) -> str:
        return trial_id(self.pk)

    @property
    def named_scores(self) -> dict[str, float]:
        return stored_scores(self.scores, self.score)


def trial_id(number: int) -> str:
    return f"trial_{number:032x}"


def trial_number(public_id: str) -> int:
    """The reverse of `trial_id`."""
    return int(public_id.removeprefix("trial_"), 16)


class TrialDetail(models.Model):
    trial = models.OneToOneField(Trial, models.CASCADE, primary_key=True, related_name="detail")
    # `Findings.as_json()`, with how the answer ended under "answer". `runs/results.py` reads and writes it.
    findings = DocumentField()
    answer = AnyTextField(blank=True)
    # Last, so that SQLite reads the other columns without passing over it.
    events = DocumentField(blank=True)

    def __str__(self) -> str:
        return str(self.trial)
