"""Accounts and tokens, for administrators."""

from typing import Any

from django.contrib import admin
from django.contrib.auth.admin import UserAdmin
from django.contrib.auth.models import User
from django.http import HttpRequest

from koordweb.accounts.access import access_of
from koordweb.accounts.models import Grant, Role, Token


class ForAdministrators:
    def has_module_permission(self, request: HttpRequest) -> bool:
        return access_of(request.user).allows(Role.ADMIN)

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.has_module_permission(request)

    def has_add_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.has_module_permission(request)

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.has_module_permission(request)

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.has_module_permission(request)


class GrantInline(ForAdministrators, admin.TabularInline[Grant, User]):
    model = Grant
    extra = 1
    verbose_name = "role"


class AccountAdmin(ForAdministrators, UserAdmin[User]):
    fieldsets = [(None, {"fields": ["username", "password", "is_active"]})]
    inlines = [GrantInline]
    list_display = ["username", "is_active", "last_login"]
    list_filter = ["is_active"]
    search_fields = ["username"]


class TokenAdmin(ForAdministrators, admin.ModelAdmin[Token]):
    """Deleting a token revokes it."""

    list_display = ["name", "role", "created_at"]

    def has_add_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False
