"""What is found when two runs of a pack are compared."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from django.utils.functional import cached_property

from evals_app.models import PackRun
from evals_app.runs.changes.diffs import Diff
from harnesses_app.lib.text import Json, upper_first
from harnesses_app.models import RegistryEdit


class Kind(StrEnum):
    MODEL = "model"
    HARNESS = "harness"
    AGENT = "agent"
    PACK = "pack"
    PARAMETERS = "parameters"
    PRICE = "price"
    JUDGE = "judge"
    PROVIDER = "provider"
    SIMULATED_USER = "simulated_user"
    EMBEDDING_MODEL = "embedding_model"
    MCP_SERVER = "mcp_server"
    BACKEND = "backend"
    LIMITS = "limits"


@dataclass
class Change:
    kind: Kind
    # A clause that any member may read, such as "the judge went from a to b".
    text: str
    # It may read whole packs and snapshots, so it is called only when the diffs are shown.
    find_diffs: Callable[[], list[Diff]] = list
    # Its diffs hold addresses or names of variables.
    has_private_diffs: bool = False
    # The edits of a provider or registered model that lie between the runs, oldest first.
    edits: Sequence[RegistryEdit] = ()

    @cached_property
    def diffs(self) -> list[Diff]:
        return self.find_diffs()

    def as_json(self) -> Json:
        return {"kind": self.kind.value, "text": self.text}


@dataclass
class RunChanges:
    before: PackRun
    after: PackRun
    changes: list[Change]
    # Sentences about what could have changed without a record.
    unknowns: list[str] = field(default_factory=list)

    @property
    def in_words(self) -> str:
        """All the changes as one clause, which is empty if there are none."""
        return "; ".join(change.text for change in self.changes)

    @property
    def summary(self) -> str:
        """Whole sentences, which say that nothing changed only as far as that is known."""
        if self.changes:
            return f"{upper_first(self.in_words)}."
        if self.unknowns:
            return " ".join(["No change is recorded.", *self.unknowns])
        return "Nothing changed."
