"""The providers and models that an organisation can use."""

from django.conf import settings

from harnesses_app.runtime.providers.choice import ModelChoice, parse_model
from harnesses_app.runtime.providers.prices import Price, find_price
from harnesses_app.runtime.providers.table import PROVIDERS


class Registry:
    def __init__(self, org_id: str) -> None:
        self.org_id = org_id
        self.providers = PROVIDERS

    def parse(self, text: str, bare_provider: str = "openai") -> ModelChoice:
        return parse_model(text, self.providers, bare_provider)

    def complete(self, choice: ModelChoice) -> ModelChoice:
        """The choice with all that is known about its model. Raises UserError if it cannot be called."""
        endpoint = choice.endpoint(self.providers)
        price = choice.price
        if endpoint.protocol == "local":
            from harnesses_app.runtime.providers.local import check_local_model

            check_local_model(choice)
            price = price or Price.flat(0, 0)
        elif price is None and endpoint.provider.price_list:
            price = find_price(
                endpoint.provider.price_list, choice.name, settings.TACKROOM_HOME / "prices.json"
            )
        return choice.model_copy(update={"price": price})
