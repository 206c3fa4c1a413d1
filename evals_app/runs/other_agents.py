"""The catalog entries that a request brings for the agents that its sides name."""

from collections.abc import Collection

from pydantic import BaseModel, ConfigDict, Field

from evals_app.packs.catalogs.schema import AgentEntry
from harnesses_app.lib.errors import UserError

MAX_OTHER_AGENTS = 20


class OtherAgents(BaseModel):
    model_config = ConfigDict(defer_build=True)

    agents: list[AgentEntry] = Field(
        [],
        max_length=MAX_OTHER_AGENTS,
        description="Catalog entries for the sides that say agent=ID. Without one, the console's agent is used.",
    )

    def check_agents_are_named(self, named: Collection[str | None]) -> None:
        given = [entry.id for entry in self.agents]
        for name in given:
            if name not in named:
                raise UserError(f"No side says agent={name}, so its entry would not be used.", field="agents")
            if given.count(name) > 1:
                raise UserError(f"There are two entries for the agent {name}. Give it once.", field="agents")
