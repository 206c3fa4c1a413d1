from django.urls import path

from evals_app.api import shapes
from evals_app.models import Schedule
from evals_app.webhooks import subscriptions
from evals_app.worker import schedules
from harnesses_app.api.base import Paging, View, changes_to, endpoint, list_of, page, page_of, present
from harnesses_app.lib.text import Json


def schedule_json(schedule: Schedule) -> Json:
    options = dict(schedule.request)
    packs = options.pop("packs")
    return present(
        shapes.ScheduleOut, schedule, description=schedules.in_words(schedule), packs=packs, options=options
    )


class Schedules(View):
    @endpoint(query=Paging, returns=page_of(shapes.ScheduleOut))
    def get(self, query: Paging) -> Json:
        """List schedules."""
        return page(self.request, schedules.all_schedules(self.org_id), query, schedule_json)

    @endpoint(body=schedules.ScheduleFields, returns=shapes.ScheduleOut, status=201)
    def post(self) -> Json:
        """Create a schedule. It takes the fields of a run, and when to start it."""
        return schedule_json(schedules.create_schedule(self.actor, self.body))


class OneSchedule(View):
    @endpoint(returns=shapes.ScheduleOut)
    def get(self, schedule_id: str) -> Json:
        """A schedule, and when it fires next."""
        return schedule_json(schedules.find_schedule(self.org_id, schedule_id))

    @endpoint(body=changes_to(schedules.ScheduleFields), returns=shapes.ScheduleOut)
    def patch(self, schedule_id: str) -> Json:
        """Change the keys sent."""
        return schedule_json(
            schedules.update_schedule(schedules.find_schedule(self.org_id, schedule_id), self.body)
        )

    @endpoint(status=204)
    def delete(self, schedule_id: str) -> None:
        """Delete it. Its runs stay."""
        schedules.find_schedule(self.org_id, schedule_id).delete()


class Webhooks(View):
    @endpoint(returns=list_of(shapes.WebhookOut))
    def get(self) -> Json:
        """List webhooks."""
        return {"data": [present(shapes.WebhookOut, row) for row in subscriptions.all_webhooks(self.org_id)]}

    @endpoint(body=subscriptions.WebhookFields, returns=shapes.NewWebhookOut, status=201)
    def post(self) -> Json:
        """Create a webhook."""
        webhook, secret = subscriptions.create_webhook(self.actor, self.body)
        return present(shapes.NewWebhookOut, webhook, secret=secret)


class OneWebhook(View):
    @endpoint(returns=shapes.WebhookOut)
    def get(self, webhook_id: str) -> Json:
        """A webhook, without its address or secret."""
        return present(shapes.WebhookOut, subscriptions.find_webhook(self.org_id, webhook_id))

    @endpoint(body=changes_to(subscriptions.WebhookFields), returns=shapes.WebhookOut)
    def patch(self, webhook_id: str) -> Json:
        """Change the keys sent."""
        webhook = subscriptions.find_webhook(self.org_id, webhook_id)
        return present(shapes.WebhookOut, subscriptions.update_webhook(webhook, self.body))

    @endpoint(status=204)
    def delete(self, webhook_id: str) -> None:
        """Delete it."""
        subscriptions.find_webhook(self.org_id, webhook_id).delete()


class TryWebhook(View):
    @endpoint(status=202)
    def post(self, webhook_id: str) -> None:
        """Send it a test notice."""
        subscriptions.try_webhook(subscriptions.find_webhook(self.org_id, webhook_id))


class Deliveries(View):
    @endpoint(query=Paging, returns=page_of(shapes.DeliveryOut))
    def get(self, webhook_id: str, query: Paging) -> Json:
        """What it was sent in the last 30 days, newest first."""
        rows = subscriptions.find_webhook(self.org_id, webhook_id).deliveries.order_by("-pk")
        return page(self.request, rows, query, lambda row: present(shapes.DeliveryOut, row))


urlpatterns = [
    path("schedules", Schedules.as_view()),
    path("schedules/<str:schedule_id>", OneSchedule.as_view()),
    path("webhooks", Webhooks.as_view()),
    path("webhooks/<str:webhook_id>", OneWebhook.as_view()),
    path("webhooks/<str:webhook_id>/test", TryWebhook.as_view()),
    path("webhooks/<str:webhook_id>/deliveries", Deliveries.as_view()),
]
