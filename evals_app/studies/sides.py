"""One side of a study: stored trials, by pack and case, and the way to run them again."""

from collections.abc import Generator, Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from evals_app.models import PackRun, Run, Study
from evals_app.packs.pack import Case, Pack
from evals_app.preflight.plan import PlannedPack, RunPlan
from evals_app.preflight.selection import matches
from evals_app.statistics.intervals import PassCount, pass_counts
from evals_app.trials.frozen_pack import unseal_servers
from evals_app.trials.snapshot import RunOptions, Snapshot, names_digest
from harnesses_app.lib.text import Json

# A study asks for a round of runs by yielding their plans, is sent the finished runs, and returns its result.
Procedure = Generator[list[RunPlan], list[Run], Json]
# An agent's id and a case's name.
CaseKey = tuple[str, str]
LIMITS = {"max_trials": "the limit on trials", "max_cost": "the limit on cost"}


class Attempt(NamedTuple):
    pk: int
    outcome: str
    error_code: str
    reason: str
    duration_ms: int
    cost_usd: float | None


class Tested:
    """One pack on one side."""

    def __init__(self, pack_run: PackRun, globs: Sequence[str] = ()) -> None:
        self.pack_run, self._globs = pack_run, globs
        self.pack = Pack.model_validate(pack_run.version.content)
        self.snapshot = Snapshot.model_validate(pack_run.snapshot)
        self.options = RunOptions.model_validate(pack_run.run.options)
        self.can_run_again = not pack_run.run.is_history
        # Whether it was run for the study at hand.
        self.is_live = False

    @property
    def can_recheck(self) -> bool:
        """No snapshot holds the code of an own agent or an MCP server, so an earlier run would meet today's."""
        uses_outside_code = self.snapshot.model.external or self.pack_run.sealed_servers
        return self.can_run_again and (self.is_live or not uses_outside_code)

    @cached_property
    def cases(self) -> dict[str, tuple[int, Case]]:
        """With their positions."""
        return {case.name: (position, case) for position, case in enumerate(self.pack.cases())}

    @cached_property
    def attempts(self) -> dict[str, list[Attempt]]:
        found: dict[str, list[Attempt]] = {}
        for case, *row in self.pack_run.trials.order_by("position", "repeat").values_list(
            "case", *Attempt._fields
        ):
            found.setdefault(case, []).append(Attempt._make(row))
        return {
            name: rows
            for name, rows in found.items()
            if not self._globs or any(matches(self.cases[name][1], g) for g in self._globs)
        }

    @cached_property
    def scores(self) -> dict[str, PassCount]:
        return pass_counts(
            (case, attempt.outcome) for case, found in self.attempts.items() for attempt in found
        )

    def is_checked_like(self, other: "Tested", name: str) -> bool:
        digests = [
            side.snapshot.checks_digest(side.cases[name][1], use_judge=side.options.use_judge)
            for side in (self, other)
        ]
        if any(not digest or digest.startswith("?") for digest in digests):
            return self._check_names(name) == other._check_names(name)
        return digests[0] == digests[1]

    def _check_names(self, name: str) -> str:
        """All that a report from the original runner says of its checks."""
        if self.snapshot.check_digests is not None and (
            known := self.snapshot.check_digests.get(name, "")
        ).startswith("?"):
            return known
        findings = (
            self.pack_run.trials.filter(case=name, outcome__in=["pass", "fail"])
            .values_list("detail__findings", flat=True)
            .first()
        )
        return names_digest(check["name"] for check in (findings or {}).get("checks", ()))

    def planned(self, names: Iterable[str], snapshot: Snapshot | None = None) -> PlannedPack:
        servers = unseal_servers(self.pack_run.sealed_servers)
        return PlannedPack(
            self.pack, snapshot or self.snapshot, [self.cases[name] for name in names], servers
        )


def tested_by_agent(pack_runs: Iterable[int], globs: Sequence[str] = ()) -> dict[str, Tested]:
    rows = PackRun.objects.filter(pk__in=list(pack_runs)).select_related("run", "version", "pack")
    return {row.pack.agent_id: Tested(row, globs) for row in rows}


def sides_of(study: Study) -> tuple[dict[str, Tested], dict[str, Tested]]:
    baseline, candidate = (
        tested_by_agent(study.sides[side]["pack_runs"], study.options["scenarios"])
        for side in ("baseline", "candidate")
    )
    for name, side in (("baseline", baseline), ("candidate", candidate)):
        for tested in side.values():
            tested.is_live = study.sides[name]["is_live"]
    if tags := set(study.options["tags"]):
        _keep_tagged([*baseline.values(), *candidate.values()], tags)
    return baseline, candidate


def _keep_tagged(sides: list[Tested], tags: set[str]) -> None:
    """A tag on either side counts, since an older run or a report may not have it."""
    tagged = {(t.pack.agent_id, s.id) for t in sides for s in t.pack.scenarios if tags.intersection(s.tags)}
    for tested in sides:
        tested.attempts = {
            name: found
            for name, found in tested.attempts.items()
            if (tested.pack.agent_id, tested.cases[name][1].scenario.id) in tagged
        }


def plan_again(study: Study, like: Tested, planned: PlannedPack, repeat: int) -> RunPlan:
    """Graded and run as `like` was, at the study's pace and within its limits."""
    own = {name: getattr(like.options, name) for name in ("use_judge", "backend")}
    own["timeout_s"] = study.options["timeout_s"] or like.options.timeout_s
    return RunPlan(
        study.org_id,
        RunOptions(**study.options | own | {"repeat": repeat, "scenarios": [], "tags": []}),
        [planned],
    )


def limit_reached(runs: Iterable[Run]) -> str | None:
    codes = (
        run.trials.filter(outcome="skip", error_code__in=LIMITS).values_list("error_code", flat=True).first()
        for run in runs
    )
    return next((LIMITS[code] for code in codes if code), None)
