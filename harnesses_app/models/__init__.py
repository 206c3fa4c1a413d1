from harnesses_app.models.harnesses import Harness, HarnessRevision, Status

__all__ = ["Harness", "HarnessRevision", "Status"]
