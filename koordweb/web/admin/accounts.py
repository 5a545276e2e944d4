"""Accounts and tokens, for administrators."""

import re
from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.auth.admin import UserAdmin
from django.contrib.auth.forms import UserChangeForm
from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext_lazy

from koordweb.accounts.access import EVERY_CLUSTER, access_of
from koordweb.accounts.forms import NamespacesField
from koordweb.accounts.models import Grant, Role, Token
from koordweb.accounts.revocation import delete_user, is_remembered
from koordweb.inventory.models import Cluster
from koordweb.language import gettext as _
from koordweb.web import drafts

_BUILT_IN = gettext_lazy(
    "The built-in administrator is always admin of every cluster, since sign-in links lead to it. For a "
    "lower role, add another user."
)
_ACTIVE = gettext_lazy(
    "Clearing this ends the user's sessions and revokes their tokens. Ticking it again brings back neither."
)
_KEPT = gettext_lazy(
    "The name stays in the list, switched off, so that they stay out and the changes they made stay on record."
)


class ForAdministrators:
    def has_module_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return access_of(request.user).allows(Role.ADMIN)

    has_view_permission = has_add_permission = has_change_permission = has_delete_permission = has_module_permission


class GrantForm(forms.ModelForm[Grant]):
    """Offers the clusters by name, since a misspelt one would silently grant nothing."""

    namespaces = NamespacesField()

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        names = {EVERY_CLUSTER, self.instance.cluster, *Cluster.objects.values_list("name", flat=True)}
        choices = [(name, name or _("Every cluster")) for name in sorted(names)]
        self.fields["cluster"] = forms.ChoiceField(label=_("Cluster"), choices=choices, required=False)


class GrantInline(ForAdministrators, admin.TabularInline[Grant, User]):
    model = Grant
    form = GrantForm
    verbose_name, verbose_name_plural = gettext_lazy("role"), gettext_lazy("roles")

    def get_extra(self, request: HttpRequest, obj: User | None = None, **kwargs: Any) -> int:
        """One empty row, or as many as had been added when the session ended."""
        rows = sum(re.fullmatch(r"grants-\d+-role", name) is not None for name in drafts.typed())
        return max(1, rows - (obj.grants.count() if obj and rows else 0))


class AccountForm(UserChangeForm[User]):
    def clean(self) -> None:
        if self.instance.is_superuser and any(key.endswith("-role") and self.data[key] for key in self.data):
            raise forms.ValidationError(_BUILT_IN)
        super().clean()


class AccountAdmin(ForAdministrators, UserAdmin[User]):
    """The provider's users have no password and no roles of their own here, and can only be switched off."""

    form = AccountForm
    inlines = [GrantInline]
    list_display = ["username", "roles", "is_active", "last_login"]
    list_filter = ["is_active"]
    list_select_related = ["identity"]
    search_fields = ["username"]

    def get_fieldsets(self, request: HttpRequest, obj: User | None = None) -> Any:
        if obj is None:
            return super().get_fieldsets(request)
        fields = ["username", "identity" if hasattr(obj, "identity") else "password", "roles", "is_active"]
        return [(None, {"fields": fields, "description": _BUILT_IN if obj.is_superuser else None})]

    def get_readonly_fields(self, request: HttpRequest, obj: User | None = None) -> list[str]:
        return ["username", "identity", "roles"] if hasattr(obj, "identity") else ["roles"]

    def get_inlines(self, request: HttpRequest, obj: User | None = None) -> Any:
        return [] if obj and (obj.is_superuser or hasattr(obj, "identity")) else self.inlines

    def get_form(self, *args: Any, **kwargs: Any) -> Any:
        return super().get_form(*args, **kwargs, help_texts={"is_active": _ACTIVE})

    def get_deleted_objects(self, users: Any, request: HttpRequest) -> Any:
        fate = _("{user}, with their roles, sessions and tokens. {note}")
        fates = [fate.format(user=user, note=_KEPT if is_remembered(user) else "") for user in users]
        return fates, {_("users"): len(fates)}, set(), []

    def delete_model(self, request: HttpRequest, obj: User) -> None:
        if is_remembered(obj):
            self.message_user(request, _("About {user}: {note}").format(user=obj, note=_KEPT))
        delete_user(obj)

    @transaction.atomic
    def delete_queryset(self, request: HttpRequest, queryset: Any) -> None:
        for user in queryset:
            self.delete_model(request, user)

    def user_change_password(self, request: HttpRequest, id: str, form_url: str = "") -> HttpResponse:
        if hasattr(self.get_object(request, id), "identity"):
            raise PermissionDenied(_("This user signs in through the provider, and cannot have a password."))
        return super().user_change_password(request, id, form_url)

    @admin.display(description=gettext_lazy("roles"))
    def roles(self, user: User) -> str:
        return access_of(user).in_words


class TokenAdmin(ForAdministrators, admin.ModelAdmin[Token]):
    """Deleting a token revokes it. Changing one would alter what its holder was given."""

    list_display = ["name", "role", "cluster", "limited_to", "owner", "created_at", "expires_at"]
    list_select_related = ["owner"]

    @admin.display(description=gettext_lazy("limited to"))
    def limited_to(self, token: Token) -> str:
        return ", ".join(token.namespaces)

    def has_add_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False
