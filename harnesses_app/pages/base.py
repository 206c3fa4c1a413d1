"""What every page shares: roles, actions, and errors that a person can read."""

from collections.abc import Callable
from typing import Any, TypeVar

from django.contrib import messages
from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.http.response import HttpResponseBase
from django.shortcuts import render
from django.utils.functional import cached_property
from django.views import View
from pydantic import BaseModel

from harnesses_app.api.errors import status_of
from harnesses_app.core.activity_log import logger
from harnesses_app.core.actor import Actor
from harnesses_app.core.outages import UNAVAILABLE
from harnesses_app.lib.errors import NotFound, UserError
from harnesses_app.lib.ids import is_id
from harnesses_app.lib.text import Json, clip
from harnesses_app.lib.validation import parse
from harnesses_app.pages.form_errors import FormErrors, page_message
from harnesses_app.pages.receipts import KEY_FIELD, Outcome, Receipt
from harnesses_app.pages.refusals import refusal, wrong_method
from harnesses_app.registry.lookup import Registry

Query = TypeVar("Query", bound=BaseModel)
# It tells forms.js which form has acted, so that the text typed into it need not be kept.
SENT_COOKIE = "tackroom_sent"
# The fields that hold writing, which an error page gives back if their form is gone. None of them is a secret.
_WRITING = ("text", "system_prompt", "description", "tools", ".content")


class Page(View):
    """A POST names its `action`, which is the method `do_<action>`."""

    # The entry of the navigation that it belongs under.
    section = ""
    reading_role, writing_role = "viewer", "editor"
    get: Callable[..., HttpResponse]
    _error: UserError | None = None
    _outcome: Outcome | None = None

    @property
    def actor(self) -> Actor:
        actor: Actor = vars(self.request)["actor"]
        return actor

    @property
    def org_id(self) -> str:
        return self.actor.org_id

    @cached_property
    def registry(self) -> Registry:
        return Registry(self.org_id)

    @cached_property
    def typed(self) -> dict[str, str]:
        """The form's fields. Browsers send every line break as CR LF."""
        return {name: self.request.POST.get(name, "").replace("\r\n", "\n") for name in self.request.POST}

    def dispatch(self, request: HttpRequest, *arguments: Any, **options: Any) -> HttpResponseBase:
        needed = self.writing_role if request.method == "POST" else self.reading_role
        try:
            self.actor.require(needed)
            if any("\0" in text for _, texts in request.POST.lists() for text in texts):
                raise UserError("The form holds a NUL character.")
            return super().dispatch(request, *arguments, **options)
        except UserError as error:
            unsaved = self._writing() if isinstance(error, NotFound) else []
            return refusal(request, status_of(error), page_message(error), unsaved=unsaved)
        except (OperationalError, InterfaceError):
            logger.exception("A request failed")
            return refusal(request, 503, UNAVAILABLE)

    def http_method_not_allowed(self, request: HttpRequest, *arguments: Any, **options: Any) -> HttpResponse:
        return wrong_method(request, [name.upper() for name in self.http_method_names if hasattr(self, name)])

    def _writing(self) -> list[str]:
        return [text for name, text in self.typed.items() if name.endswith(_WRITING) and text.strip()]

    def post(self, request: HttpRequest, **names: Any) -> HttpResponse:
        action: Callable[..., HttpResponse] | None = getattr(self, f"do_{self.typed.get('action')}", None)
        if action is None:
            raise UserError(
                "The form names no action that this page has. Open the form again, and use its buttons."
            )
        try:
            return self._act_once(lambda: action(**names))
        except UserError as error:
            if isinstance(error, NotFound) and not error.field:
                raise
            return self.rejected(error, **names)

    def _act_once(self, act: Callable[[], HttpResponse]) -> HttpResponse:
        key = self.typed.get(KEY_FIELD, "")
        if not is_id(key, "form"):
            return act()
        receipt = Receipt(self.request, self.actor)
        if earlier := receipt.claim():
            response = self.done(earlier.message, earlier.location)
        else:
            try:
                response = act()
            finally:
                receipt.close(self._outcome)
        if self._outcome:
            response.set_cookie(SENT_COOKIE, key, max_age=60, samesite="Lax")
        return response

    def rejected(self, error: UserError, **names: Any) -> HttpResponse:
        """The page again, with the reason and all that was typed."""
        self._error = error
        return self.get(self.request, **names)

    def show(self, template: str, **context: Any) -> HttpResponse:
        shared: Json = {"section": self.section, "actor": self.actor, "can_edit": self.actor.can("editor")}
        if error := self._error:
            shared |= {
                "problem": page_message(error),
                "errors": field_errors(error),
                "failed_action": self.typed.get("action"),
            }
            context["values"] = context.get("values", {}) | self.typed
        response = render(self.request, template, shared | context)
        if self.request.method == "POST":
            # It may show a new token.
            response["Cache-Control"] = "no-store"
        return response

    def query(self, kind: type[Query], **fixed: object) -> Query:
        return parse(kind, {name: value for name, value in self.request.GET.items() if value} | fixed)

    def done(self, message: str = "", to: str = "") -> HttpResponse:
        """End an action that has done what it was asked."""
        outcome = self.mark_done(message, to)
        if outcome.message:
            messages.success(self.request, outcome.message)
        return HttpResponseRedirect(outcome.location, status=303)

    def mark_done(self, message: str, to: str = "") -> Outcome:
        """For an action that answers with a page. If its form is sent again, the sender gets this message instead."""
        self._outcome = Outcome(to or self.request.get_full_path(), clip(message, 500))
        return self._outcome

    def model_choices(self) -> list[str]:
        """Suggestions only: any provider/name can be typed."""
        return list(self.registry.models)


def field_errors(error: UserError) -> FormErrors:
    return FormErrors(error)


def lines_of(text: str, separator: str = "\n") -> list[str]:
    return [part.strip() for part in text.split(separator) if part.strip()]
