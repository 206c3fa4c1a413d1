"""The providers and models that an organisation can use, and which model answers."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from django.conf import settings
from django.utils.functional import cached_property

from harnesses_app.core.actor import Actor
from harnesses_app.core.encryption import unseal
from harnesses_app.lib.environment import variable
from harnesses_app.lib.errors import Forbidden, NotFound, UserError
from harnesses_app.lib.ids import is_id
from harnesses_app.lib.text import Json, quoted
from harnesses_app.models import StoredModel, StoredProvider
from harnesses_app.registry.own_agents import with_settings
from harnesses_app.runtime.layers import AgentProfile, Layer, inherited_model
from harnesses_app.runtime.providers.choice import EmbeddingChoice, ModelChoice, parse_model
from harnesses_app.runtime.providers.client import ClientPool
from harnesses_app.runtime.providers.example_model import EXAMPLE_MODEL
from harnesses_app.runtime.providers.prices import Price, find_listing, listed_price
from harnesses_app.runtime.providers.retries import DEFAULT_RETRIES
from harnesses_app.runtime.providers.table import PROVIDERS, Provider, locate


class Registry:
    """One organisation's providers and models. Each table is read from the database once, on first use."""

    def __init__(self, org_id: str) -> None:
        self.org_id = org_id

    @cached_property
    def providers(self) -> dict[str, Provider]:
        return dict(PROVIDERS) | {
            row.name: _provider(row) for row in StoredProvider.objects.filter(org=self.org_id)
        }

    @cached_property
    def models(self) -> dict[str, StoredModel]:
        return {row.label: row for row in StoredModel.objects.filter(org=self.org_id).order_by("label")}

    def pool(self, retries: int = DEFAULT_RETRIES) -> ClientPool:
        _ = self.models  # Read now: the event loop cannot use the database.
        return ClientPool(self.providers, retries, self.complete)

    def parse(self, text: str, bare_provider: str = "openai") -> ModelChoice:
        """Read the name of a model, which is either a registered model's id or provider/name."""
        if is_id(text, "model"):
            text = next((label for label, row in self.models.items() if row.pk == text), text)
            if is_id(text, "model"):
                raise NotFound(f"There is no model {text}.", field="model")
        return parse_model(text, self.providers, bare_provider)

    def label_for(self, actor: Actor, text: str, field: str) -> str:
        """Check that the actor may use the model that `text` names, and return it as provider/name."""
        try:
            if "/" not in text and not is_id(text, "model"):
                raise UserError(f"There is no model {quoted(text)}. Give a model's id, or provider/name.")
            choice = self.parse(text)
        except UserError as error:
            raise NotFound(str(error), field=field) from None
        is_offered = choice.label in self.models or choice.label == variable("TACKROOM_MODEL")
        if self.providers[choice.provider].protocol == "local" and not (is_offered or actor.is_operator):
            advice = (
                "It would be downloaded to the server, so the operator must first run `tackroom models add`."
            )
            raise Forbidden(f"{choice.label} is not registered. {advice}", field=field)
        return choice.label

    def describe_providers(self) -> list[Json]:
        """List the providers for display, without their addresses or keys."""
        described: list[Json] = []
        for name, provider in self.providers.items():
            concurrency, is_ready = provider.concurrency, False
            with suppress(UserError):
                endpoint = locate(provider)
                concurrency, is_ready = endpoint.concurrency, not endpoint.missing_credentials
            described.append(
                {"name": name, "kind": provider.protocol, "concurrency": concurrency, "is_ready": is_ready}
            )
        return described

    def public_name(self, label: str) -> str | None:
        """How the API names a model: by its id if it is registered, and otherwise by its label."""
        return self.models[label].pk if label in self.models else label or None

    def complete(self, choice: ModelChoice) -> ModelChoice:
        """Add the model's registered parameters, price and context window to a choice.

        Raises UserError if the model cannot be called.
        """
        endpoint = choice.endpoint(self.providers)
        parameters, price, window = choice.parameters, choice.price, choice.context_window
        if row := self.models.get(choice.label):
            parameters = row.parameters | parameters
            window = window or row.context_window
            if price is None and row.input_price is not None and row.output_price is not None:
                price = Price.flat(row.input_price, row.output_price)
        if endpoint.protocol == "local":
            _check_local(choice.model_copy(update={"parameters": parameters}))
            price = price or Price.flat(0, 0)
        elif endpoint.provider.price_list and not (price and window):
            listing = find_listing(
                endpoint.provider.price_list,
                choice.name,
                settings.TACKROOM_HOME / "prices.json",
                is_embedding=isinstance(choice, EmbeddingChoice),
            )
            price, window = price or listing.price, window or listing.context_window
        return choice.model_copy(update={"parameters": parameters, "price": price, "context_window": window})

    def choose(
        self, layers: Sequence[Layer], agent: AgentProfile | None, asked: str | None, parameters: Json
    ) -> ModelChoice:
        """Decide which model answers.

        It is the one named in `asked`. Otherwise it is that of the last layer that has one, or else the
        default from the environment.
        """
        choice = inherited = inherited_model(layers)
        if agent and agent.external and agent.layer.model:
            model = None if asked == agent.layer.model.label else asked
            if model and is_id(model, "model"):
                model = self.parse(model).label
            return self._with_prices(with_settings(agent, model, parameters))
        provider = "openai"
        if agent and agent.provider:
            provider = agent.provider
        elif inherited:
            provider = inherited.provider
        if asked is not None:
            choice = self.parse(asked, provider)
            if inherited and inherited.label == choice.label:
                choice = inherited
        elif default := _default_model(provider):
            choice = choice or self.parse(default, provider)
        if choice is None:
            whose = f'The agent "{agent.layer.name}" has' if agent else "There is"
            raise UserError(
                f"{whose} no model. Give the agent or its harness one, name one for this run or session "
                f"(--model), or set TACKROOM_MODEL. A model is written provider/name, such as {EXAMPLE_MODEL}.",
                field="model",
            )
        if agent:
            choice = agent.at_own_address(choice)
            parameters = agent.parameters | parameters
        return self.complete(choice.model_copy(update={"parameters": choice.parameters | parameters}))

    def _with_prices(self, choice: ModelChoice) -> ModelChoice:
        """Add what is needed to price the usage that a user's own agent reports."""
        external = choice.external
        if not (external and external.reports_usage):
            return choice.model_copy(update={"price": None})
        registered = {
            label: Price.flat(row.input_price, row.output_price)
            for label, row in self.models.items()
            if row.input_price is not None and row.output_price is not None
        }
        price = choice.price
        if external.model and not price:
            labels = (external.model, external.model.replace(":", "/", 1), f"openai/{external.model}")
            price = next((registered[label] for label in labels if label in registered), None)
            price = price or listed_price(external.model)
        external = external.model_copy(update={"registered_prices": registered})
        return choice.model_copy(update={"price": price, "external": external})


def _check_local(choice: ModelChoice) -> None:
    if isinstance(choice, EmbeddingChoice):
        from harnesses_app.runtime.providers.local_embeddings import check_local_embedding_model

        check_local_embedding_model(choice)
    else:
        from harnesses_app.runtime.providers.local import check_local_model

        check_local_model(choice)


def _default_model(provider: str) -> str | None:
    if provider == "openai":
        return variable("TACKROOM_MODEL", "OPENAI_MODEL_NAME")
    return variable("TACKROOM_MODEL")


def _provider(row: StoredProvider) -> Provider:
    """Build a provider from its row. A row named after a built-in provider overrides that one's settings."""
    provider = PROVIDERS.get(row.name) or Provider(row.name, slashed_names=True)
    if row.base_url:
        provider = replace(provider, default_url=row.base_url, url_variables=())
    if row.key_variable:
        provider = replace(provider, key_variables=(row.key_variable,), needs_key=True)
    sealed = row.sealed_key
    return replace(
        provider,
        protocol=row.kind,
        concurrency=row.concurrency or provider.concurrency,
        stored_key=(lambda: unseal(sealed)) if sealed else None,
    )
