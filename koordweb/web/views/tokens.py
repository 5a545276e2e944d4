"""The page on which users make and revoke API tokens."""

from typing import Any, cast

from django import forms
from django.conf import settings
from django.contrib import messages
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.translation import gettext_lazy
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_POST

from koordweb.accounts.access import EVERY_CLUSTER, Access, access_of
from koordweb.accounts.credentials import LONGEST_NAME, TokenRefused, create_token, revocable_tokens
from koordweb.accounts.forms import NamespacesField
from koordweb.accounts.models import Role
from koordweb.analysis.teams.routes import reachable_clusters
from koordweb.language import gettext as _

_LIVES = [
    (7, gettext_lazy("In 7 days")),
    (30, gettext_lazy("In 30 days")),
    (90, gettext_lazy("In 90 days")),
    (365, gettext_lazy("In a year")),
    ("", gettext_lazy("Never")),
]


class TokenForm(forms.Form):
    name = forms.CharField(
        label=gettext_lazy("Name"),
        max_length=LONGEST_NAME,
        widget=forms.TextInput({"placeholder": gettext_lazy("What it is for")}),
    )
    role = forms.ChoiceField(label=gettext_lazy("Role"))
    cluster = forms.ChoiceField(label=gettext_lazy("Cluster"), required=False)
    namespaces = NamespacesField()
    days = forms.TypedChoiceField(
        label=gettext_lazy("Expires"), choices=_LIVES, coerce=int, empty_value=None, required=False, initial=90
    )

    def __init__(self, access: Access, data: Any = None) -> None:
        super().__init__(data)
        scopes = [EVERY_CLUSTER] * (EVERY_CLUSTER in {*access.roles, *access.namespaces})
        scopes += [cluster.name for cluster in reachable_clusters(access)]
        held = (role for role in Role if any(role == Role.VIEWER or access.allows(role, scope) for scope in scopes))
        self.roles = [(role.value, role.label) for role in held]
        if access.namespaces and not access.roles:
            self.fields["namespaces"].widget.attrs["placeholder"] = _("All of yours")
        cast(forms.ChoiceField, self.fields["role"]).choices = self.roles
        cast(forms.ChoiceField, self.fields["cluster"]).choices = [(s, s or _("Every cluster")) for s in scopes]


@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
def tokens(request: HttpRequest) -> HttpResponse:
    """A new secret is shown in the answer itself: carrying it over a redirect would mean storing it unsealed."""
    user, access, secret = cast(User, request.user), access_of(request.user), None
    form = TokenForm(access, request.POST if request.method == "POST" else None)
    if form.is_valid():
        try:
            secret, form = create_token(**form.cleaned_data, owner=user), TokenForm(access)
        except TokenRefused as refusal:
            form.add_error(None, str(refusal))
    provider = settings.OIDC_PROVIDER
    context = {
        "form": form,
        "secret": secret,
        "access": access,
        "revocable": [(token, access_of(token)) for token in revocable_tokens(user)],
        "clusters_url": request.build_absolute_uri(reverse("api:clusters")),
        "trust_days": provider.trust.days if provider and hasattr(user, "identity") else None,
    }
    return render(request, "tokens.html", context, status=400 if form.errors else 200)


@require_POST
def revoke(request: HttpRequest, pk: int) -> HttpResponse:
    token = get_object_or_404(revocable_tokens(cast(User, request.user)), pk=pk)
    token.delete()
    messages.success(request, _("The token {token} is revoked.").format(token=token.name))
    return redirect("tokens")
