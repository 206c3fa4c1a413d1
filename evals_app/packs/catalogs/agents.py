"""Turning an agent's catalog entry into a prompt layer and a model, and checking that it can be tested."""

from collections.abc import Mapping

from evals_app.packs.catalogs.external_agents import check_external_agent, external_agent
from evals_app.packs.catalogs.reader import Listed
from evals_app.packs.catalogs.schema import EXTERNAL_TYPES, AgentEntry
from harnesses_app.lib.errors import UserError, suggest
from harnesses_app.lib.text import clip
from harnesses_app.runtime.layers import AgentProfile, Layer, MessageTemplate
from harnesses_app.runtime.providers.choice import ModelChoice, parse_model
from harnesses_app.runtime.providers.prices import Price
from harnesses_app.runtime.providers.table import Provider, holds_secret

CatalogAgent = Listed[AgentEntry]

# The type that leaves the provider to the model's name.
ANY_PROVIDER = "crewai"
# Valid in a catalog, but not something that a scenario can talk to.
OTHER_TYPES = ("object_detection", "stt", "tts", "video_generation")
SUMMARY_CHARACTERS = 200
_SAMPLING = ("temperature", "top_p", "max_tokens", "max_completion_tokens", "reasoning_effort", "seed")


def agent_profile(agent: CatalogAgent, providers: Mapping[str, Provider]) -> AgentProfile:
    entry = agent.entry
    kind = agent_type(entry)
    if kind in EXTERNAL_TYPES:
        external = external_agent(agent)
        model = ModelChoice(provider=kind, name=external.entrypoint or entry.id, price=_price(entry))
        return AgentProfile(
            layer=_layer(entry, model),
            harness_name=entry.harness_name,
            parameters=entry.parameters,
            provider=kind,
            external=external,
        )
    provider = _own_provider(entry, providers)
    layer = _layer(entry, _own_model(entry, providers), entry.max_iterations)
    return AgentProfile(
        layer=layer,
        harness_name=entry.harness_name,
        parameters=entry.parameters,
        provider=provider if entry.type or entry.model else None,
        base_url=_address(entry, provider),
        api=entry.api,
    )


def _layer(entry: AgentEntry, model: ModelChoice | None, max_iterations: int | None = None) -> Layer:
    persona = _persona(entry)
    return Layer(
        kind="agent",
        name=entry.id,
        system_prompt=entry.system_prompt or persona,
        is_prompt_literal=bool(entry.system_prompt),
        is_prompt_alone=bool(entry.system_prompt or not persona) and not entry.harness_name,
        message_templates=[MessageTemplate(**each.model_dump()) for each in entry.message_templates],
        model=model,
        max_iterations=max_iterations,
    )


def _persona(entry: AgentEntry) -> str:
    lines = [f"Your {key}: {text}" for key, text in (("role", entry.role), ("goal", entry.goal)) if text]
    return "\n\n".join(filter(None, ["\n".join(lines), entry.backstory]))


def agent_summary(entry: AgentEntry) -> str:
    """What the agent is good for."""
    return entry.planner_hint or entry.goal or clip((entry.system_prompt or "").strip(), SUMMARY_CHARACTERS)


def agent_type(entry: AgentEntry) -> str:
    return (entry.type or ANY_PROVIDER).lower()


def _own_provider(entry: AgentEntry, providers: Mapping[str, Provider]) -> str:
    """The provider that this agent uses for a model that is named without one."""
    if agent_type(entry) in providers:
        return agent_type(entry)
    prefix, slash, _ = (entry.model or "").lower().partition("/")
    if slash and prefix in providers:
        return prefix
    return "anthropic" if prefix.startswith("claude-") else "openai"


def _own_model(entry: AgentEntry, providers: Mapping[str, Provider]) -> ModelChoice | None:
    if not entry.model:
        return None
    provider = _own_provider(entry, providers)
    if agent_type(entry) in providers:
        choice = ModelChoice(provider=provider, name=entry.model.removeprefix(f"{provider}/"))
    else:
        choice = parse_model(entry.model, providers, provider)
    return choice.model_copy(update={"price": _price(entry), "context_window": entry.context_window})


def _price(entry: AgentEntry) -> Price | None:
    return Price.flat(entry.price.input, entry.price.output, entry.price.cached) if entry.price else None


def _address(entry: AgentEntry, provider: str) -> str | None:
    """The base URL that the entry gives for this provider, if it gives one."""
    named = entry.ollama_host if provider == "ollama" else getattr(entry, f"{provider}_base_url", None)
    # `workflow` asks for a private Ollama. Tackroom starts none, and uses the shared one.
    if named == "workflow":
        named = None
    return named or entry.base_url or None


def check_agent(agent: CatalogAgent, providers: Mapping[str, Provider]) -> None:
    """Report what would keep a pack from testing this agent as it is written."""
    entry, kind = agent.entry, agent_type(agent.entry)
    if kind in OTHER_TYPES:
        agent.error("type", f'an agent of type "{kind}" holds no conversation, so a pack cannot test it.')
    elif kind in EXTERNAL_TYPES:
        check_external_agent(agent, kind)
    elif kind not in providers and kind != ANY_PROVIDER:
        agent.error(
            "type", f'there is no agent type "{kind}". {suggest(kind, [*providers, *EXTERNAL_TYPES])}'
        )
    else:
        try:
            _own_model(entry, providers)
        except UserError as error:
            agent.error("model", str(error))
    for key in ("messages_path", "usage_path", "traces"):
        if getattr(entry, key) and kind not in EXTERNAL_TYPES:
            agent.warning(key, f'"{key}" has no effect, except on an agent of type deterministic or http.')
    if entry.system_prompt_file:
        # An entry from a catalog has had its file read. This one came in a request.
        agent.error("system_prompt_file", 'the server reads no file for a request. Send "system_prompt".')
    if entry.system_prompt and entry.backstory:
        agent.warning(
            "backstory", '"backstory" is not sent, because the entry has its own prompt. Remove it.'
        )
    if entry.provider_class:
        agent.error("provider_class", '"provider_class" is not supported. Remove it and set "type".')
    if entry.harness and entry.harness.skip_live:
        agent.warning("harness", '"skip_live" does not apply to packs: this agent\'s model will be called.')
    for key, value in agent.written.items():
        if key in _SAMPLING:
            agent.warning(key, f'"{key}" is not sent from here. Put it under "parameters".')
        if key.endswith(("base_url", "ollama_host")) and holds_secret(str(value)):
            agent.error(
                key,
                "runs store this address, so it cannot hold a password or key. Set it in the environment.",
            )
