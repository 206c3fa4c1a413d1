from django.db.models import OuterRef, Subquery
from django.http import HttpRequest, HttpResponse

from evals_app.models import Delivery, Webhook
from evals_app.webhooks import subscriptions
from evals_app.webhooks.outbox import EVENTS
from harnesses_app.lib.errors import NotFound, UserError
from harnesses_app.pages.base import Page


class Webhooks(Page):
    section = "settings"

    def get(self, request: HttpRequest, secret: str = "") -> HttpResponse:
        latest = Delivery.objects.filter(webhook=OuterRef("pk")).order_by("-pk")[:1]
        rows = subscriptions.all_webhooks(self.org_id).annotate(
            **{
                f"last_{name}": Subquery(latest.values(name))
                for name in ("status", "problem", "created_at", "attempts")
            }
        )
        ticked = request.POST.getlist("events") if self._error else list(EVENTS)
        return self.show(
            "settings/webhooks.html", tab="webhooks", rows=rows, events=EVENTS, ticked=ticked, secret=secret
        )

    def do_create(self) -> HttpResponse:
        if not self.request.POST.getlist("events"):
            raise UserError("Tick at least one thing to tell the webhook about.", field="events")
        fields = {name: self.typed.get(name, "").strip() for name in ("name", "url")}
        _, secret = subscriptions.create_webhook(
            self.actor, fields | {"events": self.request.POST.getlist("events")}
        )
        self.mark_done(
            "The webhook was already added, and its secret is shown only once. "
            "If you did not copy it, delete the webhook and add it again."
        )
        return self.get(self.request, secret)

    def do_test(self) -> HttpResponse:
        subscriptions.try_webhook(self._chosen())
        return self.done("A test notice is on its way.")

    def do_pause(self) -> HttpResponse:
        subscriptions.update_webhook(self._chosen(), {"is_enabled": False})
        return self.done("The webhook is paused. Notices that are already queued wait until you resume it.")

    def do_resume(self) -> HttpResponse:
        subscriptions.update_webhook(self._chosen(), {"is_enabled": True})
        return self.done("The webhook is on.")

    def do_delete(self) -> HttpResponse:
        self._chosen().delete()
        return self.done("The webhook is deleted.")

    def _chosen(self) -> Webhook:
        try:
            return subscriptions.find_webhook(self.org_id, self.typed.get("id", ""))
        except NotFound:
            raise UserError("That webhook was deleted after this page was shown.") from None
