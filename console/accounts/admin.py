from typing import Any

from django.contrib import admin
from django.contrib.auth.models import Group
from django.http import HttpRequest

from console.accounts import models
from harnesses_app.core.admin_base import BaseAdmin, ReadOnly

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


@admin.register(models.Token)
class TokenAdmin(BaseAdmin):
    list_display = ["name", "hint", "role", "org", "last_used_at"]
    list_filter = ["org", "role"]
    search_fields = ["name", "hint"]
    readonly_fields = ["org", "hint", "last_used_at"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        """The console's settings page can show the new token."""
        return False


class RevocableAdmin(ReadOnly):
    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return True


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
