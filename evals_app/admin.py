from typing import Any

from django.contrib import admin
from django.db.models import Model
from django.http import HttpRequest

from evals_app import models
from evals_app.webhooks import subscriptions
from evals_app.worker import schedules
from harnesses_app.core.actor import Actor
from harnesses_app.core.admin_base import ReadOnly, SavedThrough
from harnesses_app.lib.errors import UserError
from harnesses_app.lib.text import Json


@admin.register(models.StoredPack)
class PackAdmin(ReadOnly):
    list_display = ["agent_id", "name", "source", "org", "created_at"]
    list_filter = ["org", "source", "is_for_health"]
    search_fields = ["agent_id", "name"]


@admin.register(models.PackVersion)
class VersionAdmin(ReadOnly):
    list_display = ["__str__", "case_count", "created_at"]
    list_filter = ["pack"]
    list_select_related = ["pack"]
    search_fields = ["pack__agent_id", "digest"]


@admin.register(models.PackRevision)
class PackRevisionAdmin(ReadOnly):
    list_display = ["__str__", "source", "created_by", "note", "created_at"]
    list_filter = ["pack", "source"]
    list_select_related = ["pack"]
    search_fields = ["pack__agent_id", "created_by", "note"]


@admin.register(models.PackBlob)
class PackBlobAdmin(ReadOnly):
    list_display = ["etag", "pack", "size"]
    list_filter = ["pack"]
    search_fields = ["pack__agent_id", "etag"]

    def get_queryset(self, request: HttpRequest) -> Any:
        return super().get_queryset(request).select_related("pack").defer("content")


@admin.register(models.PackFolder, models.PackConflict)
class PackFolderAdmin(ReadOnly):
    list_filter = ["pack"]
    list_select_related = ["pack"]
    search_fields = ["pack__agent_id"]


@admin.register(models.Run)
class RunAdmin(ReadOnly):
    list_display = ["id", "status", "purpose", "passed", "trial_count", "created_by", "created_at"]
    list_filter = ["org", "status", "purpose", "worked_by", "created_at"]
    search_fields = ["id", "git_commit", "git_branch", "created_by"]


@admin.register(models.Study)
class StudyAdmin(ReadOnly):
    list_display = ["id", "status", "verdict", "summary", "created_by", "created_at"]
    list_filter = ["org", "kind", "status", "verdict"]
    search_fields = ["id", "summary", "created_by"]


@admin.register(models.StudyInput)
class StudyInputAdmin(ReadOnly):
    list_filter = ["study__kind"]
    search_fields = ["study__id"]

    def get_queryset(self, request: HttpRequest) -> Any:
        return super().get_queryset(request).defer("trials")


@admin.register(models.PackRun)
class PackRunAdmin(ReadOnly):
    list_display = ["__str__", "model", "harness", "pass_rate", "created_at"]
    list_filter = ["pack", "is_in_trends"]
    list_select_related = ["pack"]
    search_fields = ["run__id", "model", "harness"]
    ordering = ["-id"]


@admin.register(models.Trial)
class TrialAdmin(ReadOnly):
    list_display = ["__str__", "outcome", "error_code", "run_id", "started_at"]
    list_filter = ["outcome"]
    search_fields = ["case", "run__id__exact"]


@admin.register(models.Label)
class LabelAdmin(ReadOnly):
    list_display = ["__str__", "criterion", "note", "created_at", "undone_at"]
    list_filter = ["org", "verdict"]
    search_fields = ["created_by", "note", "criterion"]


@admin.register(models.ReviewDraw)
class ReviewDrawAdmin(ReadOnly):
    list_display = ["__str__", "run_id"]
    list_filter = ["is_skipped"]
    list_select_related = ["trial"]
    search_fields = ["run__id"]


@admin.register(models.RubricDraft)
class RubricDraftAdmin(ReadOnly):
    list_display = ["id", "scenario", "saved_revision", "created_by", "created_at", "org"]
    list_filter = ["org", "created_at"]
    search_fields = ["id", "scenario", "created_by"]


@admin.register(models.TrialDetail)
class TrialDetailAdmin(ReadOnly):
    list_filter = ["trial__outcome"]
    search_fields = ["trial__case", "trial__run__id__exact"]

    def get_queryset(self, request: HttpRequest) -> Any:
        return super().get_queryset(request).select_related("trial").defer("findings", "answer", "events")


@admin.register(models.CaseStats)
class StatsAdmin(ReadOnly):
    list_display = ["case", "pack", "model", "passes", "failures", "errors", "trouble", "last_at"]
    list_filter = ["pack", "trouble", "last_outcome"]
    search_fields = ["case", "model"]


@admin.register(models.TierStats)
class TierStatsAdmin(ReadOnly):
    list_display = ["agent_id", "tier", "last_outcome", "is_failing", "passes", "failures", "last_at", "org"]
    list_filter = ["org", "tier", "is_failing"]
    search_fields = ["agent_id", "last_reason"]


@admin.register(models.HealthCheck)
class HealthCheckAdmin(ReadOnly):
    list_display = ["id", "tier", "status", "created_by", "created_at", "org"]
    list_filter = ["org", "tier", "status"]
    search_fields = ["id", "created_by"]


@admin.register(models.ModelCheck)
class ModelCheckAdmin(ReadOnly):
    list_display = ["model", "status", "error_code", "created_by", "created_at", "org"]
    list_filter = ["org", "status"]
    search_fields = ["model", "created_by"]


@admin.register(models.HiddenFirstSteps)
class HiddenFirstStepsAdmin(ReadOnly):
    list_display = ["org", "created_by", "created_at"]
    list_filter = ["org"]
    search_fields = ["created_by"]


@admin.register(models.StoredPlan)
class PlanAdmin(ReadOnly):
    list_display = ["id", "model", "created_by", "created_at", "org"]
    list_filter = ["org", "created_at"]
    search_fields = ["id", "goal", "created_by"]


@admin.register(models.Lease, models.Worker)
class HolderAdmin(ReadOnly):
    list_display = ["holder", "expires_at"]
    list_filter = ["expires_at"]
    search_fields = ["id", "holder"]


@admin.register(models.ProviderNotice)
class ProviderNoticeAdmin(ReadOnly):
    list_display = ["run_id", "waiting_reason", "expires_at"]
    list_filter = ["expires_at"]
    search_fields = ["run__id", "waiting_reason"]


@admin.register(models.Schedule)
class ScheduleAdmin(SavedThrough):
    list_display = ["__str__", "is_enabled", "next_at", "problem", "org"]
    list_filter = ["org", "is_enabled"]
    search_fields = ["cron", "created_by", "problem"]

    def save_through(self, actor: Actor, row: Any, given: Json) -> Model:
        if not isinstance(request := given.pop("request"), dict):
            raise UserError(
                'Write the run as an object, such as {"packs": ["support_desk"]}.', field="request"
            )
        if row is None:
            return schedules.create_schedule(actor, request | given)
        row.request = request
        return schedules.update_schedule(row, given)


@admin.register(models.Webhook)
class WebhookAdmin(SavedThrough):
    list_display = ["__str__", "host", "is_enabled", "org"]
    list_filter = ["org", "is_enabled"]
    search_fields = ["name", "host"]

    def save_through(self, actor: Actor, row: Any, given: Json) -> Model:
        return subscriptions.update_webhook(row, given)

    def has_add_permission(self, request: HttpRequest) -> bool:
        """The console's settings page can show the new secret."""
        return False

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """Deliveries cannot be deleted one by one, but they go with their webhook."""
        listed, counts, _, protected = super().get_deleted_objects(objs, request)
        return listed, counts, set(), protected


@admin.register(models.Delivery)
class DeliveryAdmin(ReadOnly):
    list_display = ["event", "webhook", "status", "attempts", "problem", "created_at"]
    list_filter = ["status", "event"]
    search_fields = ["id", "problem"]
