"""From a request to a plan, for someone who may not be the operator.

Addresses, host commands and local models come from the server alone. A request that needs anything else is
refused: running something other than what was asked for would be falsely green.
"""

from collections.abc import Sequence
from pathlib import Path

from evals_app.models import StoredPack, chosen_model
from evals_app.packs.catalogs.reader import Listed
from evals_app.packs.catalogs.schema import AgentEntry
from evals_app.packs.discovery import Library
from evals_app.packs.pack import Pack
from evals_app.packs.problems import Problems
from evals_app.packs.scenarios.code_checks import refuse_code
from evals_app.packs.yaml_text.reader import Document
from evals_app.preflight.embedding_models import embedding_models_of
from evals_app.preflight.plan import RunPlan, plan_run, with_environment
from evals_app.preflight.references import Resolver
from evals_app.preflight.selection import Subject
from evals_app.runs.other_agents import OtherAgents
from evals_app.runs.requests import RunFields, RunRequest, Submission, mcp_digest
from evals_app.stored_packs.versions import all_packs, find_pack, runnable_content
from evals_app.trials.snapshot import RunOptions, Snapshot
from harnesses_app.core.actor import Actor
from harnesses_app.definitions.fields import CapabilityRef
from harnesses_app.definitions.queries import find_active, listed, profile_of
from harnesses_app.definitions.references import checked_uses
from harnesses_app.lib.environment import variable
from harnesses_app.lib.errors import Forbidden, UserError
from harnesses_app.models import Agent, Harness
from harnesses_app.registry.lookup import Registry
from harnesses_app.runtime.layers import AgentProfile
from harnesses_app.runtime.providers.choice import ModelChoice


class GuardedRegistry(Registry):
    """It refuses a model that the caller may not use."""

    def __init__(self, actor: Actor) -> None:
        super().__init__(actor.org_id)
        self._actor = actor
        # Models that the operator has chosen in a file or a variable, or that a saved definition holds.
        self.trusted: set[str | None] = {
            variable("TACKROOM_MODEL"),
            with_environment(RunOptions()).default_judge,
        }
        self.trusted.update(
            Harness.objects.filter(org=self.org_id).values_list("model", flat=True).distinct()
        )

    def complete(self, choice: ModelChoice) -> ModelChoice:
        if choice.label not in self.trusted:
            self.label_for(self._actor, choice.label, "model")
        return super().complete(choice)

    def trust_models_of(self, stored: StoredPack, pack: Pack) -> None:
        if stored.source == StoredPack.Source.FILES:
            self.trusted.update(scenario.rubric.model for scenario in pack.scenarios if scenario.rubric)
            for scenario in pack.scenarios:
                self.trusted.update(embedding_models_of(scenario))

    def trust_models_run(self, snapshot: Snapshot) -> None:
        """A run that was made here has been admitted with these, or was started by the operator."""
        choices = [snapshot.model, *snapshot.judges.values(), *snapshot.embedding_models.values()]
        self.trusted.update(choice.label for choice in choices)


class Admission:
    """The packs and agents of one request, once each has been found and the caller may run it."""

    def __init__(self, actor: Actor, request: RunFields, unsaved: Pack | None = None) -> None:
        """`unsaved` runs in place of its agent's stored pack. It must have passed the checks of an edit."""
        self._actor, self._request, self._unsaved = actor, request, unsaved
        self.registry = GuardedRegistry(actor)
        self._submissions = request.submissions if isinstance(request, RunRequest) else []
        self._other_entries: list[AgentEntry] = request.agents if isinstance(request, OtherAgents) else []
        # The agents whose submitted pack or entry differs from the team's current one.
        self.edited: list[str] = []
        self.subjects = [self._stored(find_pack(actor.org_id, name, "pack")) for name in request.agent_ids]
        self.subjects += map(self._submitted, self._submissions)
        if len({subject.pack.agent_id for subject in self.subjects}) < len(self.subjects):
            raise UserError("Two of the packs are for the same agent. Give each once.", field="packs")

    def plan(self, options: RunOptions | None = None, subjects: Sequence[Subject] = ()) -> RunPlan:
        options, subjects = with_environment(options or self._request.options), subjects or self.subjects
        if not options.default_model:
            options = options.model_copy(update={"default_model": chosen_model(self._actor.org_id)})
        if options.agent:
            agent = self._other_agent(options.agent)
            subjects = [_subject(each.pack, agent, each.domain_context) for each in subjects]
        plan = plan_run(self.registry, subjects, options)
        theirs = {name: digest for each in self._submissions for name, digest in each.mcp_digests.items()}
        for planned in plan.packs:
            for name, server in planned.servers.items():
                if name in theirs and theirs[name] != mcp_digest(server):
                    raise Forbidden(
                        f'Your MCP server "{name}" differs from the server\'s, and only its operator can change that.'
                    )
        return plan

    def _stored(self, stored: StoredPack) -> Subject:
        if self._unsaved is None:
            pack = runnable_content(stored)
            self.registry.trust_models_of(stored, pack)
        else:
            pack = self._unsaved
            if stored.current:
                self.registry.trust_models_of(stored, Pack.model_validate(stored.current.content))
        return _subject(pack, self._teams_agent(pack.agent_id), stored.domain_context)

    def _submitted(self, submission: Submission) -> Subject:
        pack = submission.pack
        refuse_code(pack)
        stored = all_packs(self._actor.org_id).filter(agent_id=pack.agent_id).exclude(current=None).first()
        is_edited = bool(stored and stored.current and stored.current.digest != pack.digest)
        if stored and stored.current:
            self.registry.trust_models_of(stored, Pack.model_validate(stored.current.content))
        if submission.agent is None:
            agent = self._teams_agent(pack.agent_id)
        else:
            teams = self._teams_agent_if_any(pack.agent_id)
            entry = submission.agent.model_copy(update={"id": pack.agent_id})
            agent = self._submitted_agent(entry, teams)
            is_edited |= teams is not None and _content(teams) != _content(agent)
        if is_edited:
            self.edited.append(pack.agent_id)
        return _subject(pack, agent, submission.domain_context)

    def _other_agent(self, name: str) -> AgentProfile:
        """The agent that a side names. An entry that came with the request is held to the rules of a pack's own."""
        for entry in self._other_entries:
            if entry.id == name:
                return self._submitted_agent(entry, self._teams_agent_if_any(name))
        return self._teams_agent(name, "agent")

    def _teams_agent_if_any(self, name: str) -> AgentProfile | None:
        is_known = listed(Agent, self._actor.org_id).filter(name=name).exists()
        return self._teams_agent(name) if is_known else None

    def _teams_agent(self, name: str, field: str = "pack") -> AgentProfile:
        agent = profile_of(find_active(Agent, self._actor.org_id, name, field))
        self.registry.trusted.add(agent.layer.model.label if agent.layer.model else None)
        return agent

    def _submitted_agent(self, entry: AgentEntry, teams: AgentProfile | None) -> AgentProfile:
        document = Document(Path(entry.id), entry.model_dump(exclude_defaults=True), Problems())
        agent = Resolver(Library(), self.registry).catalog_profile(Listed(entry, document, ()))
        if agent is None:
            raise UserError(
                f"The server cannot run the agent {entry.id}: {document.problems.errors[0].message}"
            )
        if agent.external and agent.external.entrypoint:
            raise Forbidden(
                f"The agent {entry.id} is Python code on your disk, which the server cannot run. "
                "Run it there, and send the result with `tackroom runs publish`."
            )
        if agent.external and not (teams and teams.external == agent.external):
            raise Forbidden(
                f"The agent {entry.id} is a service that the server's catalog does not describe in the same way, "
                "and only the server's operator can name one."
            )
        if agent.base_url and (
            not teams or (teams.provider, teams.base_url) != (agent.provider, agent.base_url)
        ):
            raise Forbidden(
                f"The agent {entry.id} names an address for its provider, and only the server's operator can. "
                "Remove it, or have the same one in the server's catalog."
            )
        known = teams.layer.capabilities if teams else []
        new = [use for use in agent.layer.capabilities if use not in known]
        checked_uses(self._actor, [CapabilityRef(ref=use.ref, config=use.config) for use in new])
        return agent


def _subject(pack: Pack, agent: AgentProfile, domain_context: str) -> Subject:
    # A worker would go on using a module as it first imported it, whatever had been edited since.
    is_code = agent.external and agent.external.entrypoint
    return Subject(
        pack, agent, domain_context=domain_context, default_backend="subprocess" if is_code else "inprocess"
    )


def _content(agent: AgentProfile) -> object:
    return agent.model_dump(mode="json", exclude={"layer": {"revision"}})
