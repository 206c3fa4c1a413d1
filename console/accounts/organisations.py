"""Finding an organisation, and making one."""

from django.conf import settings

from console.accounts.models import Organisation
from harnesses_app.lib.errors import NotFound, UserError, suggest
from harnesses_app.lib.ids import is_id, is_slug


def find_organisation(reference: str | None, *, create: bool = False) -> Organisation:
    """By name or id. With none, the default one."""
    reference = reference or settings.DEFAULT_ORGANISATION_ID
    rows = Organisation.objects
    if found := (
        rows.filter(pk=reference) if is_id(reference, "org") else rows.filter(name=reference)
    ).first():
        return found
    if not create:
        raise NotFound(
            f'There is no organisation "{reference}". {suggest(reference, rows.values_list("name", flat=True))}'
        )
    if not is_slug(reference):
        raise UserError(
            "An organisation's name is lower-case letters and digits, in words joined by hyphens.",
            field="org",
        )
    return rows.get_or_create(name=reference)[0]
