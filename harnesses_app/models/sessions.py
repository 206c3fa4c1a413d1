"""A conversation: its turns, events, files and stored values."""

from django.db import models
from django.db.models import Q
from django.utils import timezone

from harnesses_app.models.fields import AnyTextField, DocumentField, IdField
from harnesses_app.models.harnesses import Agent, Harness, Layered, TurnSettings


class Session(Layered, TurnSettings):
    class Status(models.TextChoices):
        STARTED = "started"
        ACTIVE = "active"
        IDLE = "idle"
        WAITING = "waitingfortoolresults"

    id = IdField(prefix="session")
    harness = models.ForeignKey(Harness, models.RESTRICT, related_name="sessions")
    agent = models.ForeignKey(Agent, models.RESTRICT, null=True, blank=True, related_name="sessions")
    title = AnyTextField(blank=True, default="")
    locale = models.CharField(max_length=35, blank=True, default="")
    hints = DocumentField(null=True, blank=True)
    features = DocumentField(default=list, blank=True)
    status = models.CharField(max_length=24, choices=Status, default=Status.STARTED)
    preview = AnyTextField(blank=True, default="")
    output_preview = AnyTextField(blank=True, default="")
    input_tokens = models.PositiveBigIntegerField(default=0)
    output_tokens = models.PositiveBigIntegerField(default=0)
    event_count = models.PositiveIntegerField(default=0)
    message_count = models.PositiveIntegerField(default=0)
    # How much of the history is out of the model's view, and what stands in for it.
    memory = DocumentField(default=dict, blank=True)
    # Counts changes to files and stored values, so that a running turn notices another writer's.
    state_version = models.PositiveIntegerField(default=0)

    class Meta:
        indexes = [models.Index(fields=["org", "-created_at"])]

    def __str__(self) -> str:
        return self.title or self.id

    @property
    def workspace_id(self) -> str:
        return "wsp_" + self.id.removeprefix("session_")


class SessionTurn(models.Model):
    """A turn that has not ended. Once it has, its events are all that remains."""

    class State(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        WAITING = "waiting"

    id = IdField(prefix="turn")
    session = models.ForeignKey(Session, models.CASCADE, related_name="turns")
    # The sequence of its input event, which orders a session's turns.
    sequence = models.PositiveIntegerField()
    input_message_id = models.CharField(max_length=48)
    controls = DocumentField(default=dict, blank=True)
    state = models.CharField(max_length=16, choices=State, default=State.QUEUED)
    has_started = models.BooleanField(default=False)
    lease = models.CharField(max_length=48, blank=True, default="")
    # When a queued turn is announced again, a running one's lease lapses, or a waiting one gives up.
    due_at = models.DateTimeField()
    # Tool calls that have no result yet, by id.
    open_calls = DocumentField(default=dict, blank=True)
    iterations = models.PositiveIntegerField(default=0)
    input_tokens = models.PositiveBigIntegerField(default=0)
    output_tokens = models.PositiveBigIntegerField(default=0)

    class Meta:
        ordering = ["sequence"]

    def __str__(self) -> str:
        return self.id


class Event(models.Model):
    id = IdField(prefix="event")
    session = models.ForeignKey(Session, models.CASCADE, related_name="events", db_index=False)
    sequence = models.PositiveIntegerField()
    type = models.CharField(max_length=48)
    ts = models.DateTimeField(default=timezone.now)
    turn_id = models.CharField(max_length=48, blank=True, default="")
    input_message_id = models.CharField(max_length=48, blank=True, default="")
    tool_name = AnyTextField(blank=True, default="")
    # A message's place in the history that the model reads. One sent mid-turn gets it when its own turn starts.
    position = models.PositiveIntegerField(null=True, blank=True)
    data = DocumentField()
    private = DocumentField(null=True, blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["session", "sequence"], name="one_event_per_sequence")]
        indexes = [
            models.Index(fields=["session", "position"], condition=Q(position__isnull=False), name="history")
        ]

    def __str__(self) -> str:
        return f"{self.type} #{self.sequence}"


class WorkspaceFile(models.Model):
    session = models.ForeignKey(Session, models.CASCADE, related_name="files", db_index=False)
    path = models.CharField(max_length=512)
    is_directory = models.BooleanField(default=False)
    is_readonly = models.BooleanField(default=False)
    size = models.PositiveIntegerField(default=0)
    created_at = models.DateTimeField()
    updated_at = models.DateTimeField()
    content = models.BinaryField(default=b"")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["session", "path"], name="one_file_per_path")]

    def __str__(self) -> str:
        return self.path


class StoredValue(models.Model):
    session = models.ForeignKey(Session, models.CASCADE, related_name="stored_values", db_index=False)
    is_secret = models.BooleanField()
    key = models.CharField(max_length=255)
    # Encrypted, for a secret.
    value = AnyTextField(blank=True)
    created_at = models.DateTimeField(auto_now_add=True)
    updated_at = models.DateTimeField(auto_now=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["session", "is_secret", "key"], name="one_value_per_key")
        ]

    def __str__(self) -> str:
        return self.key
