"""What was typed into a form whose session had ended, kept through the sign-in and put back.

A draft is sealed under a cookie and the `?kept=` of the page that shows it, so nobody can plant one with a link.
"""

import secrets
from collections.abc import Callable
from contextvars import ContextVar
from datetime import timedelta
from typing import Any
from urllib.parse import urlsplit

import msgspec
from django.conf import settings
from django.contrib import messages
from django.contrib.auth.views import redirect_to_login
from django.forms import BoundField
from django.forms.formsets import ManagementForm
from django.forms.renderers import DjangoTemplates
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect, QueryDict
from django.urls import reverse
from django.utils.datastructures import MultiValueDict
from django.utils.http import url_has_allowed_host_and_scheme

from koordweb.language import gettext as _
from koordweb.language import gettext_noop
from koordweb.web.sealed import Sealed, pool_of
from koordweb.web.submissions import TOKEN_FIELD

PARAMETER = "kept"
_LIFE = timedelta(days=1)
_SECRET_COOKIE = "koordweb_drafts"
_PAGE_COOKIE = "koordweb_draft_page"
_NO_INPUT = "none"
_restoring: ContextVar[tuple[MultiValueDict[str, str], bool] | None] = ContextVar("restoring", default=None)
"""The draft of the request in hand, and whether that is a GET."""


class Draft(msgspec.Struct):
    typed: dict[str, list[str]]
    left_out: list[str]
    """In words."""


def keep(request: HttpRequest) -> HttpResponse:
    """Sends the browser back to the form that it posted, through the sign-in if need be. The form does not act."""
    # The name of a button begins with an underscore.
    sent = {name: values for name, values in request.POST.lists() if name != TOKEN_FIELD and name[:1] != "_"}
    typed = {name: values for name, values in sent.items() if "password" not in name or name == "usable_password"}
    left_out = [gettext_noop("Type the password again.")] * (typed != sent) + [
        gettext_noop("Choose the files again.")
    ] * bool(request.FILES)
    secret = request.COOKIES.get(_SECRET_COOKIE) or secrets.token_urlsafe(32)
    if typed or left_out:
        page, name = request.get_full_path(), secrets.token_urlsafe(8)
        Sealed("draft", secret, request.path, name).put(Draft(typed, left_out), pool_of(request), _LIFE)
    else:
        # A lone button may post to an address that has no page.
        page, name = local_page(request.headers.get("Referer", "")) or reverse("home"), _NO_INPUT
    query = QueryDict(urlsplit(page).query, mutable=True)
    query[PARAMETER] = name
    page = f"{urlsplit(page).path}?{query.urlencode()}"
    response = HttpResponseRedirect(page) if request.user.is_authenticated else redirect_to_login(page)
    for cookie, value in ((_SECRET_COOKIE, secret), (_PAGE_COOKIE, page)):
        where: dict[str, Any] = {"path": settings.SESSION_COOKIE_PATH, "secure": settings.SESSION_COOKIE_SECURE}
        response.set_cookie(cookie, value, _LIFE, httponly=True, samesite="Lax", **where)
    return response


def local_page(url: str) -> str:
    """The path and query of an address that a browser sent, or nothing if they would lead to another host."""
    try:
        page = urlsplit(url)._replace(scheme="", netloc="", fragment="").geturl()
    except ValueError:
        return ""
    return page if page.startswith("/") and url_has_allowed_host_and_scheme(page, None) else ""


def waiting_page(request: HttpRequest) -> str:
    """The page of the newest draft that has not been shown yet, for a sign-in that is not told where to go on."""
    return local_page(request.COOKIES.get(_PAGE_COOKIE, ""))


def typed() -> MultiValueDict[str, str]:
    """The draft that this page puts back, for inputs that are no field of a Django form."""
    restoring = _restoring.get()
    return restoring[0] if restoring else MultiValueDict()


def restore(request: HttpRequest, get_response: Callable[[HttpRequest], HttpResponse]) -> HttpResponse:
    """Answers a request for a page with `?kept=`."""
    # The admin would take the parameter for a filter.
    request.GET = query = request.GET.copy()  # type: ignore[assignment]
    name, is_get = query.pop(PARAMETER)[-1], request.method == "GET"
    place = Sealed("draft", request.COOKIES.get(_SECRET_COOKIE), request.path, name)
    draft = place.get(Draft)
    if is_get and "HX-Request" not in request.headers and (draft or waiting_page(request)):
        if draft:
            advice = " ".join(
                [_("What you typed is back in the form."), *map(_, draft.left_out), _("Check it, and send it again.")]
            )
        else:
            advice = _("Try again.") if name == _NO_INPUT else _("What you typed is no longer kept.")
        messages.warning(request, _("Your session had ended, so nothing was done. {advice}").format(advice=advice))
    before = _restoring.set((MultiValueDict(draft.typed), is_get) if draft else None)
    try:
        response = get_response(request)
    finally:
        _restoring.reset(before)
    if draft and request.method == "POST" and request.submission.wrote:  # type: ignore[attr-defined]
        # Back would otherwise offer it again, and say that nothing was done.
        place.delete()
    response.delete_cookie(_PAGE_COOKIE, settings.SESSION_COOKIE_PATH)
    return response


class _DraftField(BoundField):
    """Shows the draft's value in place of the initial one. It never changes what a form takes to have been sent."""

    def value(self) -> Any:
        restoring, widget = _restoring.get(), self.field.widget
        if restoring and not self.field.disabled and not isinstance(self.form, ManagementForm):
            draft, is_get = restoring
            # A field may first appear one press later, as the reason of a bulk undo does.
            is_new = self.form.is_bound and widget.value_omitted_from_data(self.form.data, {}, self.html_name)
            if (is_get or is_new) and not widget.value_omitted_from_data(draft, {}, self.html_name):
                return widget.value_from_datadict(draft, {}, self.html_name)
        return super().value()


class Renderer(DjangoTemplates):
    """As `FORM_RENDERER`, it reaches every form, the admin's too."""

    bound_field_class = _DraftField
