from typing import Any

from django.contrib import admin, messages
from django.contrib.auth.models import Group
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest

from console.accounts import models
from console.accounts.members import record_role_change, role_of
from console.accounts.tokens import revoke_token
from harnesses_app.core.admin_base import BaseAdmin, ReadOnly, actor_in

# Roles come from memberships, so groups would grant nothing.
admin.site.unregister(Group)


@admin.register(models.Organisation)
class OrganisationAdmin(BaseAdmin):
    list_display = ["name", "id", "created_at"]
    list_filter = ["created_at"]
    search_fields = ["name", "id"]

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        """Its history would go with it."""
        return False


@admin.register(models.Membership)
class MembershipAdmin(BaseAdmin):
    list_display = ["user", "org", "role"]
    list_filter = ["org", "role"]
    search_fields = ["user__username"]

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        """Changing either would remove a member without a trace."""
        return ["org", "user"] if obj else []

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        before = role_of(obj.org_id, obj.user)
        obj.save()
        self._record(request, obj, before, obj.role)

    def delete_model(self, request: HttpRequest, obj: Any) -> None:
        obj.delete()
        self._record(request, obj, obj.role, None)

    @transaction.atomic
    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> None:
        for member in queryset:
            self.delete_model(request, member)

    def _record(
        self, request: HttpRequest, member: models.Membership, before: str | None, role: str | None
    ) -> None:
        remaining = record_role_change(actor_in(request, member.org_id), member.user, before, role)
        for warning in remaining.warnings:
            messages.warning(request, warning)


@admin.register(models.Token)
class TokenAdmin(BaseAdmin):
    list_display = ["name", "hint", "role", "org", "created_by", "last_used_at"]
    list_filter = ["org", "role"]
    search_fields = ["name", "hint"]
    readonly_fields = ["org", "hint", "created_by", "maker", "last_used_at"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        """The console's settings page can show the new token."""
        return False

    def delete_model(self, request: HttpRequest, obj: Any) -> None:
        revoke_token(actor_in(request, obj.org_id), obj.pk)

    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> None:
        for token in queryset:
            self.delete_model(request, token)


@admin.register(models.AccessChange)
class AccessChangeAdmin(ReadOnly):
    list_display = ["summary", "author", "org", "at"]
    list_filter = ["org", "at"]
    search_fields = ["summary", "author"]


class RevocableAdmin(ReadOnly):
    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return True


@admin.register(models.FormerMember)
class FormerMemberAdmin(RevocableAdmin):
    list_display = ["user", "org"]
    list_filter = ["org"]
    search_fields = ["user__username"]


@admin.register(models.LoginAttempt)
class LoginAttemptAdmin(RevocableAdmin):
    list_display = ["key", "at"]
    list_filter = ["at"]
    search_fields = ["key"]


@admin.register(models.OneTimeLink)
class OneTimeLinkAdmin(RevocableAdmin):
    list_display = ["purpose", "expires_at"]
    list_filter = ["purpose"]
    search_fields = ["purpose"]
