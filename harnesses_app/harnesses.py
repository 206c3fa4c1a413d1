"""Finding the layers that a harness name stands for."""

from django.conf import settings
from django.db import transaction

from harnesses_app.models import Harness, HarnessRevision
from harnesses_app.runtime.errors import NotFound, suggest
from harnesses_app.runtime.layers import Layer

BASE_ID = "harness_01933b5a000070008000000000000601"
BASE = Layer(kind="harness", name="base", revision=1, system_prompt="You are a helpful assistant.")


def harness_layers(org_id: str, reference: str) -> list[Layer]:
    """`reference` is NAME or NAME@REVISION."""
    if reference not in ("base", "base@1"):
        raise NotFound(f'There is no harness named "{reference}". {suggest(reference, ["base"])}')
    revision = HarnessRevision.objects.filter(owner__org=org_id, owner__name="base").first() or _create_base(
        org_id
    )
    return [Layer.model_validate(layer) for layer in revision.layers]


@transaction.atomic
def _create_base(org_id: str) -> HarnessRevision:
    fields = {"display_name": "Base", "system_prompt": BASE.system_prompt, "tags": ["base", "built-in"]}
    fixed_id = {"id": BASE_ID} if org_id == settings.DEFAULT_ORGANISATION_ID else {}
    defaults = fields | fixed_id | {"is_built_in": True, "revision": 1}
    harness, _ = Harness.objects.get_or_create(org_id=org_id, name="base", defaults=defaults)
    saved = {"definition": fields, "layers": [BASE.model_dump()], "author": "tackroom"}
    return harness.revisions.get_or_create(number=1, defaults=saved)[0]
