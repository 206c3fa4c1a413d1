from django.db import models
from django.utils import timezone

from harnesses_app.models.base import Owned
from harnesses_app.models.fields import AnyTextField


class FormReceipt(Owned):
    """A record that a form was sent, so that sending it again does not act again."""

    # A keyed digest of the sender, the address and all the fields.
    id = models.CharField(primary_key=True, max_length=64)
    created_at = models.DateTimeField(default=timezone.now, db_index=True)
    # Where the browser was sent afterwards, and what it was told. Blank until the action is done.
    location = AnyTextField(blank=True, default="")
    message = AnyTextField(blank=True, default="")

    def __str__(self) -> str:
        return self.id
