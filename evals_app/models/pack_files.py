from django.db import models

from evals_app.models.packs import StoredPack
from harnesses_app.models.fields import AnyTextField, DocumentField


class PackBlob(models.Model):
    """One distinct content of a file. All of a pack's revisions share it."""

    pack = models.ForeignKey(StoredPack, models.CASCADE, related_name="blobs", db_index=False)
    etag = models.CharField(max_length=32)
    size = models.PositiveIntegerField()
    content = models.BinaryField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["pack", "etag"], name="one_blob_per_content")]

    def __str__(self) -> str:
        return self.etag


class PackRevision(models.Model):
    """A pack's files after one save, upload or change to its folder. Never changed once written."""

    class Source(models.TextChoices):
        FILES = "files"
        UPLOAD = "upload"
        CONSOLE = "console"
        PUSH = "push"
        # The server's folder changed under edits from the console.
        MERGE = "merge"

    pack = models.ForeignKey(StoredPack, models.CASCADE, related_name="revisions", db_index=False)
    number = models.PositiveIntegerField()
    source = models.CharField(max_length=16, choices=Source)
    created_by = AnyTextField()
    created_at = models.DateTimeField(auto_now_add=True)
    note = AnyTextField(blank=True, default="")
    # It is the pack's name, and the agent's id unless the manifest gives one.
    folder_name = AnyTextField()
    # The etag of each path.
    files = DocumentField(default=dict)
    # An `Outside`: what an uploaded archive held beside the pack's folder.
    outside = DocumentField(default=dict, blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["pack", "number"], name="one_pack_revision_per_number")
        ]

    def __str__(self) -> str:
        return f"{self.pack} revision {self.number}"


class PackFolder(models.Model):
    """What the server's folder for a pack last held, and what has been edited since."""

    pack = models.OneToOneField(StoredPack, models.CASCADE, related_name="folder_state")
    # Of the next three fields, so that the watcher need not read them.
    digest = models.CharField(max_length=32, blank=True, default="")
    # The etag of each path. A merge starts from these.
    files = DocumentField(default=dict, blank=True)
    # An `Allowance`.
    allowance = DocumentField(default=dict, blank=True)
    # Those that no edit can fix, such as an error in the agent's catalog entry.
    problems = DocumentField(default=list, blank=True)
    # For each path, the etags that the console has given it since the folder last changed it, oldest first.
    edited = DocumentField(default=dict, blank=True)

    def __str__(self) -> str:
        return str(self.pack)


class PackConflict(models.Model):
    """A file that the server's folder and the console both changed. The console's is in the latest revision."""

    class Reason(models.TextChoices):
        OVERLAP = "overlap"
        BOTH_ADDED = "both_added"
        DELETED_THERE = "deleted_there"
        DELETED_HERE = "deleted_here"
        INVALID = "invalid"
        CODE = "code"
        FOLDER_GONE = "folder_gone"

    pack = models.ForeignKey(StoredPack, models.CASCADE, related_name="conflicts")
    path = AnyTextField()
    reason = models.CharField(max_length=16, choices=Reason)
    # The file before either changed it, and in the server's folder now. Blank where there is none.
    base_etag = models.CharField(max_length=32, blank=True, default="")
    their_etag = models.CharField(max_length=32, blank=True, default="")
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"{self.pack} {self.path}"

    @property
    def message(self) -> str:
        return _MESSAGES[self.reason]


_MESSAGES = {
    "overlap": "The server's folder and the console both changed this file.",
    "both_added": "The server's folder and the console both added a file with this name.",
    "deleted_there": "This file was edited in the console and deleted from the server's folder.",
    "deleted_here": "This file was deleted in the console and changed in the server's folder.",
    "invalid": "Together with a change in the server's folder, the console's edit gives a pack with errors.",
    "code": "This file was edited in the console, and is now part of the operator's code.",
    "folder_gone": "The pack was edited in the console, and its folder has left the server.",
}
