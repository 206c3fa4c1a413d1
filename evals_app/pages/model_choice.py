"""The Models page: which providers the server has keys for, and choosing a model by trying it."""

from typing import NamedTuple

from django.db.models.functions import Now
from django.http import HttpRequest, HttpResponse

from evals_app.health.model_checks import forget_chosen_model, latest_model_check, start_model_check
from evals_app.models import ModelCheck, Worker, chosen_model
from evals_app.pages.first_steps import FirstSteps
from harnesses_app.lib.environment import variable
from harnesses_app.lib.errors import UserError
from harnesses_app.lib.text import Json
from harnesses_app.pages.base import Page
from harnesses_app.runtime.providers.example_model import EXAMPLE_MODEL
from harnesses_app.runtime.providers.local import has_local_extra
from harnesses_app.runtime.providers.table import Provider, locate
from harnesses_app.runtime.remedies import Place, remedy_for

SMALL_LOCAL_MODEL = "local/HuggingFaceTB/SmolLM2-360M-Instruct"
# By error code: what happened to a check, and what to do if the usual remedy would not fit this page.
_FAILURES = {
    "no_credentials": ("The provider has no key", "The operator sets it as described below."),
    "auth_refused": ("The key was refused", "The operator corrects it as described below."),
    "quota_exhausted": ("The key has no credit left", None),
    "bad_request": ("The provider did not accept this model", "Check the spelling of its name."),
    "unreachable": ("The provider could not be reached", None),
    "timeout": ("The model did not answer in time", None),
    "model_unavailable": ("The model could not be downloaded or loaded", None),
    "misconfigured": ("The provider is not set up", "The operator corrects this as described below."),
    "worker_stopped": ("The check was interrupted", "Check the model again."),
}


class ProviderRow(NamedTuple):
    name: str
    # The word whose colour its badge takes.
    tone: str
    state: str
    advice: str


class Models(Page):
    section = "models"

    def get(self, request: HttpRequest) -> HttpResponse:
        check, chosen = latest_model_check(self.org_id), chosen_model(self.org_id)
        server_model = variable("TACKROOM_MODEL")
        providers = [_provider_row(each) for each in self.registry.providers.values()]
        return self.show(
            "models.html",
            check=check,
            chosen=chosen,
            server_model=server_model,
            providers=sorted(providers, key=lambda row: row.tone != "pass"),
            models=sorted({*self.model_choices(), *filter(None, [server_model])}),
            example_model=EXAMPLE_MODEL,
            values={"model": check.model if check else server_model},
            next_step=FirstSteps(self.org_id).next_unless_hidden() if chosen else None,
            **_about(check),
        )

    def do_check(self) -> HttpResponse:
        start_model_check(self.actor, self.typed.get("model", "").strip())
        return self.done(to="/models")

    def do_forget(self) -> HttpResponse:
        forget_chosen_model(self.org_id)
        return self.done("No model is chosen now. Agents keep the models that they have.", "/models")


def _about(check: ModelCheck | None) -> Json:
    if check and check.status == ModelCheck.Status.QUEUED:
        return {"has_no_worker": not Worker.objects.filter(expires_at__gte=Now()).exists()}
    if check and check.status == ModelCheck.Status.FAILED:
        headline, remedy = _FAILURES.get(check.error_code, ("The call failed", None))
        return {"headline": headline, "remedy": remedy or remedy_for(check.error_code, Place.CHAT)}
    return {}


def _provider_row(provider: Provider) -> ProviderRow:
    """It names variables, and never shows their values."""
    name = provider.name
    if provider.protocol == "local":
        advice = f"The operator offers a model with `tackroom models add {SMALL_LOCAL_MODEL}`, for example."
        if has_local_extra():
            return ProviderRow(name, "plain", "needs no key", advice)
        return ProviderRow(name, "plain", "not installed", f'Install the "local" extra. {advice}')
    keys = " or ".join(f"`{each}`" for each in provider.key_variables)
    if not (provider.default_url or variable(*provider.url_variables)):
        and_key = f", and its key in {keys}" if provider.needs_key else ""
        return ProviderRow(name, "plain", "no address", f"Set `{provider.url_variables[0]}`{and_key}.")
    try:
        endpoint = locate(provider)
    except UserError as error:
        return ProviderRow(name, "warning", "set up wrongly", str(error))
    if endpoint.missing_credentials:
        return ProviderRow(name, "plain", "no key", f"Set {keys}.")
    if provider.stored_key:
        return ProviderRow(name, "pass", "has a key", "The key is stored with the provider.")
    if endpoint.key:
        used = next(filter(variable, provider.key_variables))
        return ProviderRow(name, "pass", "has a key", f"The key is in `{used}`.")
    advice = "Its server must be running."
    if provider.url_variables:
        advice += f" `{provider.url_variables[0]}` sets the address."
    return ProviderRow(name, "plain", "needs no key", advice)
