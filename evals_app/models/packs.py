from django.db import models

from harnesses_app.models.base import Owned
from harnesses_app.models.fields import AnyTextField, DocumentField


class StoredPack(Owned):
    """The pack of one agent, across all its versions. Trends and baselines hang on this."""

    class Source(models.TextChoices):
        FILES = "files"
        UPLOAD = "upload"
        CONSOLE = "console"

    agent_id = models.CharField(max_length=255)
    name = AnyTextField()
    # It holds the tasks of the agent's health checks, and is in no list of packs.
    is_for_health = models.BooleanField(default=False, editable=False)
    created_at = models.DateTimeField(auto_now_add=True)
    # What the console runs. A pack that was only ever run from a command line has none.
    current = models.ForeignKey("PackVersion", models.SET_NULL, null=True, blank=True, related_name="+")
    # What `pinned` means, and what scheduled runs are compared with.
    baseline = models.ForeignKey("PackRun", models.SET_NULL, null=True, blank=True, related_name="+")
    # The harness that the current version names, if it names one.
    harness_name = models.CharField(max_length=200, blank=True, default="")
    # Where the pack came from. An edit in the console leaves this as it is.
    source = models.CharField(max_length=16, choices=Source, blank=True, default="")
    # Each is {file, line, message, is_error}.
    problems = DocumentField(default=list, blank=True)
    domain_context = AnyTextField(blank=True, default="")
    # The server's folder for it, and what that last held. An upload stands until the files change.
    folder = AnyTextField(blank=True, default="")
    folder_digest = models.CharField(max_length=32, blank=True, default="", editable=False)
    # Whether it has edits from the console that the server's folder lacks. A change there is then merged in.
    has_edits = models.BooleanField(default=False, db_default=False, editable=False)

    class Meta:
        verbose_name = "pack"
        constraints = [
            models.UniqueConstraint(fields=["org", "agent_id", "is_for_health"], name="one_pack_per_agent")
        ]

    def __str__(self) -> str:
        return self.agent_id

    @property
    def is_broken(self) -> bool:
        return any(problem["is_error"] for problem in self.problems)

    @property
    def is_empty(self) -> bool:
        """Whether the console has its files, but they hold no scenario."""
        return bool(self.source) and self.current_id is None and not self.is_broken

    @property
    def can_run(self) -> bool:
        return self.current_id is not None and not self.is_broken


class PackVersion(models.Model):
    """One distinct content of a pack: its cases, fixtures and rubrics. Never changed once written."""

    pack = models.ForeignKey(StoredPack, models.CASCADE, related_name="versions")
    digest = models.CharField(max_length=32)
    case_count = models.PositiveIntegerField()
    created_at = models.DateTimeField(auto_now_add=True)
    content = DocumentField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["pack", "digest"], name="one_version_per_content")]

    def __str__(self) -> str:
        return f"{self.pack} {self.digest[:8]}"
