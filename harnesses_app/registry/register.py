"""Registering and removing providers and models, which only the operator may do.

Each edit is recorded under its `author`, who is by default whoever runs this command.
"""

import re
from typing import Annotated

from django.db import transaction
from pydantic import AfterValidator, BaseModel, Field

from harnesses_app.core.encryption import seal
from harnesses_app.lib.errors import Conflict, NotFound, UserError, suggest
from harnesses_app.lib.ids import SLUG
from harnesses_app.lib.text import Json
from harnesses_app.models import StoredModel, StoredProvider
from harnesses_app.registry.edits import record_edit
from harnesses_app.registry.lookup import Registry
from harnesses_app.runtime.providers.choice import check_parameters
from harnesses_app.runtime.providers.table import (
    BY_ADDRESS,
    PROTOCOLS,
    PROVIDERS,
    Provider,
    holds_secret,
    locate,
)

KINDS = (BY_ADDRESS, *(protocol for protocol in PROTOCOLS if protocol != "local"))


class ProviderFields(BaseModel):
    name: str = Field(pattern=f"^{SLUG}$", max_length=64)
    kind: str | None = None
    base_url: str = Field("", max_length=2048)
    key_variable: str = Field("", max_length=200)
    key: str = Field("", max_length=8192, repr=False)
    concurrency: int | None = Field(None, ge=1, le=10_000)


class ModelFields(BaseModel):
    label: str
    parameters: Annotated[Json, AfterValidator(check_parameters)] = {}
    context_window: int | None = Field(None, ge=256, le=10**8)
    input_price: float | None = Field(None, ge=0, allow_inf_nan=False)
    output_price: float | None = Field(None, ge=0, allow_inf_nan=False)


@transaction.atomic
def register_provider(org_id: str, fields: ProviderFields, author: str | None = None) -> StoredProvider:
    built_in = PROVIDERS.get(fields.name)
    kind = fields.kind or (built_in.protocol if built_in else "chat")
    if kind not in KINDS:
        raise UserError(f'A provider cannot be of the kind "{kind}". {suggest(kind, KINDS)}', field="kind")
    if not (fields.base_url or built_in):
        raise UserError("A provider needs a base URL.", field="base_url")
    if holds_secret(fields.base_url):
        raise UserError(
            "The base URL is stored and shown, so it cannot hold a password or key.", field="base_url"
        )
    if not re.fullmatch(r"\w*", fields.key_variable):
        raise UserError(
            "Give the variable's name, such as BOX_API_KEY, and not the key or a $.", field="key_variable"
        )
    if fields.key and fields.key_variable:
        raise UserError("Give the key, or the variable that holds it, but not both.", field="key")
    if fields.base_url:
        locate(Provider(fields.name, kind), fields.base_url)
    values = fields.model_dump(exclude={"name", "key"}) | {
        "kind": kind,
        "sealed_key": fields.key and seal(fields.key),
    }
    before = StoredProvider.objects.select_for_update().filter(org=org_id, name=fields.name).first()
    provider, _ = StoredProvider.objects.update_or_create(org_id=org_id, name=fields.name, defaults=values)
    record_edit(before, provider, author)
    return provider


def model_needing(org_id: str, provider: str) -> StoredModel | None:
    """A registered model that would stop working if this provider's registration were removed.

    There is none for a built-in provider, which exists without a registration.
    """
    models = StoredModel.objects.filter(org=org_id, label__startswith=f"{provider}/")
    return None if provider in PROVIDERS else models.first()


@transaction.atomic
def remove_provider(org_id: str, name: str, author: str | None = None) -> None:
    if model := model_needing(org_id, name):
        raise Conflict(f"The model {model.label} uses this provider. Remove it first.")
    provider = StoredProvider.objects.select_for_update().filter(org=org_id, name=name).first()
    if provider is None:
        raise NotFound(f'No provider named "{name}" is registered.')
    record_edit(provider, None, author)
    provider.delete()


@transaction.atomic
def register_model(org_id: str, fields: ModelFields, author: str | None = None) -> StoredModel:
    if (fields.input_price is None) != (fields.output_price is None):
        raise UserError("Give both the input and the output price, or neither.", field="input_price")
    label = Registry(org_id).parse(fields.label).label
    before = StoredModel.objects.select_for_update().filter(org=org_id, label=label).first()
    values = fields.model_dump(exclude={"label"})
    model, _ = StoredModel.objects.update_or_create(org_id=org_id, label=label, defaults=values)
    record_edit(before, model, author)
    return model


@transaction.atomic
def remove_model(org_id: str, reference: str, author: str | None = None) -> None:
    label = Registry(org_id).parse(reference).label
    model = StoredModel.objects.select_for_update().filter(org=org_id, label=label).first()
    if model is None:
        raise NotFound(f'No model "{reference}" is registered.')
    record_edit(model, None, author)
    model.delete()
