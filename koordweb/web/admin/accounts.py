"""Accounts and tokens, for administrators."""

from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.auth.admin import UserAdmin
from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse

from koordweb.accounts.access import EVERY_CLUSTER, access_of
from koordweb.accounts.models import Grant, Role, Token
from koordweb.inventory.models import Cluster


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


class GrantForm(forms.ModelForm[Grant]):
    """Offers the clusters by name, since a misspelt one would silently grant nothing."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        names = {EVERY_CLUSTER, self.instance.cluster, *Cluster.objects.values_list("name", flat=True)}
        choices = [(name, name or "Every cluster") for name in sorted(names)]
        self.fields["cluster"] = forms.ChoiceField(choices=choices, required=False)


class GrantInline(ForAdministrators, admin.TabularInline[Grant, User]):
    model = Grant
    form = GrantForm
    extra = 1
    verbose_name = "role"


class AccountAdmin(ForAdministrators, UserAdmin[User]):
    """The provider's users have no password and no roles of their own here, and can only be switched off."""

    inlines = [GrantInline]
    list_display = ["username", "roles", "is_active", "last_login"]
    list_filter = ["is_active"]
    list_select_related = ["identity"]
    search_fields = ["username"]

    def get_fieldsets(self, request: HttpRequest, obj: User | None = None) -> Any:
        if obj is None:
            return super().get_fieldsets(request)
        fields = ["identity", "roles"] if hasattr(obj, "identity") else ["password"]
        return [(None, {"fields": ["username", *fields, "is_active"]})]

    def get_readonly_fields(self, request: HttpRequest, obj: User | None = None) -> list[str]:
        return ["username", "identity", "roles"] if hasattr(obj, "identity") else []

    def get_inlines(self, request: HttpRequest, obj: User | None = None) -> Any:
        return [] if hasattr(obj, "identity") else self.inlines

    def user_change_password(self, request: HttpRequest, id: str, form_url: str = "") -> HttpResponse:
        if hasattr(self.get_object(request, id), "identity"):
            raise PermissionDenied("This user signs in through the provider, and cannot have a password.")
        return super().user_change_password(request, id, form_url)

    def roles(self, user: User) -> str:
        return access_of(user).in_words


class TokenAdmin(ForAdministrators, admin.ModelAdmin[Token]):
    """Deleting a token revokes it. Changing one would alter what its holder was given."""

    list_display = ["name", "role", "cluster", "owner", "created_at", "expires_at"]
    list_select_related = ["owner"]

    def has_add_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False
