from datetime import timedelta

from django.db import models
from django.db.models.expressions import Combinable
from django.db.models.functions import Now


class Owned(models.Model):
    """A row that belongs to an organisation. Rows without this belong to it through their parent."""

    org = models.ForeignKey("accounts.Organisation", models.CASCADE, related_name="+")

    class Meta:
        abstract = True


def in_seconds(seconds: float) -> Combinable:
    """On the database's clock, so that machines need not agree on the time."""
    return Now() + timedelta(seconds=seconds)
