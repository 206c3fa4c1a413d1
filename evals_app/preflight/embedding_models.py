"""Checking and freezing the embedding models that `similar` checks name."""

from collections.abc import Iterable, Mapping

from evals_app.grading.assertions import embedding_model_names
from evals_app.packs.pack import Case, Scenario
from harnesses_app.lib.environment import variable
from harnesses_app.lib.errors import UserError
from harnesses_app.registry.lookup import Registry
from harnesses_app.runtime.layers import AgentProfile
from harnesses_app.runtime.providers.choice import EmbeddingChoice, ModelChoice, parse_model
from harnesses_app.runtime.providers.table import Provider

_ADVICE = 'Leave "model" out to use a local model, or name one such as openai/text-embedding-3-small.'


def embedding_models_of(scenario: Scenario) -> set[str]:
    """The names of the embedding models that the scenario or any of its variants uses."""
    return embedding_model_names(scenario.all_assertions)


def check_embedding_model(name: str, providers: Mapping[str, Provider]) -> None:
    """Raises UserError if the name cannot be that of an embedding model. It reads no file and calls nothing."""
    prefix, slash, _ = name.partition("/")
    try:
        choice = parse_model(name, providers)
    except UserError as error:
        if slash and prefix.lower() not in providers:
            raise UserError(f'{error} For a model on Hugging Face, write "local/{name}".') from None
        raise
    _require_embeddings(choice, providers)


def _require_embeddings(choice: ModelChoice, providers: Mapping[str, Provider]) -> None:
    if providers[choice.provider].protocol == "anthropic":
        raise UserError(f"The provider {choice.provider} has no embeddings. {_ADVICE}")


def choose_embedding_models(
    registry: Registry, agent: AgentProfile, cases: Iterable[tuple[int, Case]]
) -> dict[str, EmbeddingChoice]:
    """The embedding model for each name that the cases' checks use."""
    chosen: dict[str, EmbeddingChoice] = {}
    seen_scenarios: set[str] = set()
    for _, case in cases:
        assertions = case.variant.assertions
        if case.scenario.id not in seen_scenarios:
            seen_scenarios.add(case.scenario.id)
            assertions = case.scenario.assertions + assertions
        if not assertions:
            continue
        for name in sorted(embedding_model_names(assertions) - chosen.keys()):
            try:
                chosen[name] = _choose(registry, agent, name)
            except UserError as error:
                error.args = (f"{case.pack.agent_id}/{case.name}, similar: {error}",)
                raise
    return chosen


def _choose(registry: Registry, agent: AgentProfile, name: str) -> EmbeddingChoice:
    named = registry.parse(name)
    _require_embeddings(named, registry.providers)
    # As for a judge, the agent's address is used if no variable gives the provider one.
    if not variable(*registry.providers[named.provider].url_variables):
        named = agent.at_own_address(named)
    choice = EmbeddingChoice(provider=named.provider, name=named.name, base_url=named.base_url)
    return EmbeddingChoice.model_validate(registry.complete(choice))
