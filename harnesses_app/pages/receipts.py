"""Making a form act once, however often a double click, a reload or Back sends it."""

import hashlib
import json
import time
from datetime import timedelta
from typing import NamedTuple

from django.core.files.uploadedfile import UploadedFile
from django.http import HttpRequest
from django.utils import timezone
from django.utils.crypto import salted_hmac

from harnesses_app.core.actor import Actor
from harnesses_app.core.connections import release_connection
from harnesses_app.lib.errors import Conflict
from harnesses_app.models import FormReceipt

# The hidden fields of every form: a key that is new each time that it is shown, and its organisation.
KEY_FIELD, ORG_FIELD = "_form", "_org"
KEPT_FOR = timedelta(days=7)
WAIT_S, POLL_S = 10, 0.1


class Outcome(NamedTuple):
    """Where a form's sender goes once it has acted, and what they are told there."""

    location: str
    message: str


class Receipt:
    """The same form with other text in it is another sending, and has another receipt."""

    def __init__(self, request: HttpRequest, actor: Actor) -> None:
        fields = sorted(each for each in request.POST.lists() if each[0] != "csrfmiddlewaretoken")
        files = [(file.name, _digest_of(file)) for _, sent in request.FILES.lists() for file in sent]
        sending = json.dumps([actor.org_id, actor.name, request.path, fields, files])
        # Keyed, because the fields may hold a password.
        self._id = salted_hmac("form receipt", sending, algorithm="sha256").hexdigest()
        self._org_id = actor.org_id

    def claim(self) -> Outcome | None:
        """None if this is the first sending. Otherwise what came of the first, which is waited for."""
        FormReceipt.objects.filter(created_at__lt=timezone.now() - KEPT_FOR).delete()
        deadline = time.monotonic() + WAIT_S
        while time.monotonic() < deadline:
            row, is_new = FormReceipt.objects.get_or_create(pk=self._id, org_id=self._org_id)
            if is_new:
                return None
            if row.location:
                return Outcome(row.location, row.message)
            release_connection()
            time.sleep(POLL_S)
        raise Conflict(
            "This form was already sent, and that has not finished. Check whether it took effect before you send it again."
        )

    def close(self, outcome: Outcome | None) -> None:
        """Without an outcome nothing was done, so the form may be sent again."""
        row = FormReceipt.objects.filter(pk=self._id)
        if outcome:
            row.update(**outcome._asdict())
        else:
            row.delete()


def _digest_of(file: UploadedFile) -> str:
    digest = hashlib.sha256()
    for chunk in file.chunks():
        digest.update(chunk)
    file.seek(0)
    return digest.hexdigest()
