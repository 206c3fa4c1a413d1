from django.db import models


class Owned(models.Model):
    """A row that belongs to an organisation. Rows without this belong to it through their parent."""

    org = models.ForeignKey("accounts.Organisation", models.CASCADE, related_name="+")

    class Meta:
        abstract = True
