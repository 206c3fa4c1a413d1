"""Checking what a pack's files refer to: its agent, harness, capabilities, MCP servers and models."""

from django.db.models import QuerySet
from django.utils.functional import cached_property

from evals_app.packs.catalogs.agents import CatalogAgent, agent_profile, check_agent
from evals_app.packs.catalogs.message_templates import template_fault
from evals_app.packs.discovery import Library
from evals_app.packs.loader import PackSource
from evals_app.packs.problems import InvalidFiles
from evals_app.preflight.agent_fit import beyond_external_agents
from evals_app.preflight.embedding_models import check_embedding_model, embedding_models_of
from harnesses_app.definitions.built_ins import BUILT_INS
from harnesses_app.definitions.queries import harness_layers, listed, profile_of
from harnesses_app.lib.errors import NotFound, UserError, suggest
from harnesses_app.models import Agent, StoredCapability
from harnesses_app.registry.lookup import Registry
from harnesses_app.runtime.capabilities.table import build_capability
from harnesses_app.runtime.layers import AgentProfile, CapabilityUse
from harnesses_app.runtime.mcp_servers import MCP_PREFIX
from harnesses_app.runtime.providers.choice import ExternalAgent, parse_model
from harnesses_app.runtime.providers.table import PROVIDERS
from harnesses_app.runtime.workspace import Workspace


class Resolver:
    """Looks up each name that a file mentions. What is wrong is added to that file's list of problems."""

    def __init__(self, library: Library, registry: Registry | None) -> None:
        self._library, self._registry = library, registry
        self._providers = registry.providers if registry else PROVIDERS

    def check_pack(self, source: PackSource) -> AgentProfile | None:
        """The pack's agent, if it has a usable one."""
        if problem := self._unknown_harness(source.pack.harness_name):
            source.manifest.error(("defaults", "harness_name"), problem)
        for scenario in source.pack.scenarios:
            document = source.documents[scenario.id]
            asker = document if document.data.get("mcp_providers") else source.manifest
            for name in scenario.mcp_providers:
                if problem := self._unknown_server(name):
                    asker.error(("mcp_providers",), problem)
            for name in sorted(embedding_models_of(scenario)):
                try:
                    check_embedding_model(name, self._providers)
                except UserError as error:
                    document.error(("assertions",), f"similar: {error}")
            for key, part in (("optional_eval", scenario.rubric), ("user", scenario.user)):
                if part and part.model:
                    try:
                        parse_model(part.model, self._providers)
                    except UserError as error:
                        document.error((key, "model"), str(error))
        if agent := self._agent(source):
            filled = [template.content for template in agent.layer.message_templates]
            if not agent.layer.is_prompt_literal:
                filled.append(agent.layer.system_prompt)
            source.warn_about_unused_topic("\n".join(filled))
            if agent.layer.message_templates and not source.problems.errors:
                _check_suits_templates(source, agent)
            if agent.external:
                _check_suits_external_agent(source, agent.external)
        return agent

    def catalog_profile(self, agent: CatalogAgent) -> AgentProfile | None:
        check_agent(agent, self._providers)
        if problem := self._unknown_harness(agent.entry.harness_name):
            agent.error("harness_name", problem)
        uses = []
        for written in agent.entry.capabilities:
            uses.append(
                CapabilityUse(
                    ref=written.ref, config=written.config, prompt=self._stored.get(written.ref) or None
                )
            )
            try:
                if written.ref.startswith(MCP_PREFIX):
                    self._require_server(written.ref.removeprefix(MCP_PREFIX))
                build_capability(uses[-1])
            except UserError as error:
                agent.error("capabilities", str(error))
        if agent.has_errors:
            return None
        profile = agent_profile(agent, self._providers)
        if profile.layer.is_prompt_alone and not profile.external:
            for use in uses:
                if build_capability(use).prompt_block(Workspace()):
                    fault = (
                        f'the instructions of "{use.ref}" are not sent, because the entry has its own prompt.'
                    )
                    agent.warning("capabilities", f'{fault} To send both, set "harness_name: base".')
        return profile.model_copy(update={"layer": profile.layer.model_copy(update={"capabilities": uses})})

    def other_agent(self, name: str) -> AgentProfile:
        """The agent that a side names with agent=ID. Warnings about its entry join the library's problems."""
        if agent := self._find_agent(name):
            return agent
        if name in self._library.agents:
            raise InvalidFiles(self._library.problems.all)
        raise NotFound(f'There is no agent "{name}". {suggest(name, self._agent_names())}', field="agent")

    def _find_agent(self, name: str) -> AgentProfile | None:
        """A catalog file wins over the database, so that local edits are what is tested."""
        if name in self._library.agents:
            return self.catalog_profile(self._library.agents[name])
        row = self._named_agents().filter(name=name).first() or self._stored_agents().filter(pk=name).first()
        return profile_of(row) if row else None

    def _stored_agents(self) -> QuerySet[Agent]:
        return listed(Agent, self._registry.org_id) if self._registry else Agent.objects.none()

    def _named_agents(self) -> QuerySet[Agent]:
        """Where files were read, a mirrored agent that they lack has been removed or renamed."""
        stored = self._stored_agents()
        return stored.filter(catalog_file="") if self._library.roots else stored

    def _agent_names(self) -> list[str]:
        return [*self._library.agents, *self._named_agents().values_list("name", flat=True)[:500]]

    def _agent(self, source: PackSource) -> AgentProfile | None:
        name = source.pack.agent_id
        agent = self._find_agent(name)
        if agent or name in self._library.agents:
            return agent
        if not self._library.problems.errors and all(
            p.file != source.manifest.path for p in source.problems.errors
        ):
            known = self._agent_names()
            source.manifest.error(
                ("agent_provider_id",),
                f'there is no agent "{name}". {suggest(name, known)} Agents live in agent_providers/ beside the '
                "harnesses folder, where --agent-providers-catalog points, or in the console.",
            )
        return None

    def _unknown_harness(self, reference: str | None) -> str | None:
        try:
            if reference and self._registry:
                harness_layers(self._registry.org_id, reference)
            elif reference and reference.partition("@")[0] not in (*BUILT_INS, "default"):
                raise NotFound(f'There is no harness named "{reference}". {suggest(reference, BUILT_INS)}')
        except UserError as error:
            return str(error)
        return None

    def _require_server(self, name: str) -> None:
        if problem := self._unknown_server(name):
            raise NotFound(problem)

    def _unknown_server(self, name: str) -> str | None:
        stored = (ref.removeprefix(MCP_PREFIX) for ref in self._stored if ref.startswith(MCP_PREFIX))
        known = {*self._library.mcp_servers, *stored}
        where = "Servers live in mcp_providers/ beside the harnesses folder, or where --mcp-providers-catalog points."
        return None if name in known else f'there is no MCP server "{name}". {suggest(name, known)} {where}'

    @cached_property
    def _stored(self) -> dict[str, str]:
        """The text of each custom capability, and a blank for each MCP server."""
        if self._registry is None:
            return {}
        rows = StoredCapability.objects.filter(org=self._registry.org_id).exclude(
            kind=StoredCapability.Kind.BUILT_IN
        )
        return dict(rows.values_list("ref", "system_prompt"))


def _check_suits_templates(source: PackSource, agent: AgentProfile) -> None:
    for scenario in source.pack.scenarios:
        if fault := template_fault(agent.layer.message_templates, source.pack.cases_of(scenario)):
            source.documents[scenario.id].error(("inputs",), f'for the agent "{agent.layer.name}", {fault}')


def _check_suits_external_agent(source: PackSource, agent: ExternalAgent) -> None:
    for scenario in source.pack.scenarios:
        if need := beyond_external_agents(scenario, agent):
            key, message = need
            source.documents[scenario.id].error((key,), f"{message}.")
