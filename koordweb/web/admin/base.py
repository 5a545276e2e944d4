"""What the admin's pages about clusters have in common."""

from typing import Any, TypeVar

from django.contrib import admin
from django.db.models import Model
from django.http import Http404, HttpRequest, HttpResponse
from django.template.response import TemplateResponse

from koordweb.accounts.access import access_of
from koordweb.analysis.results import Results
from koordweb.edits import errors
from koordweb.edits.apply import why_read_only
from koordweb.language import gettext as _

M = TypeVar("M", bound=Model)

_STATUSES: dict[type[Exception], int] = {
    errors.Refused: 200,
    errors.Unconfirmed: 200,
    errors.NotAllowed: 403,
    errors.NotWritten: 502,
    errors.Unsettled: 502,
}


def status_of(error: Exception | None) -> int:
    """As with any form, a value to correct or a box to tick is no HTTP error."""
    return _STATUSES.get(type(error), 409) if error else 200


def is_fragment(request: HttpRequest) -> bool:
    return "HX-Request" in request.headers


class ViewOnly(admin.ModelAdmin[M]):
    """The admin itself never adds, saves or deletes these rows. `get_queryset` says who sees which."""

    def has_view_permission(self, request: HttpRequest, obj: M | None = None) -> bool:
        return request.user.is_active

    def has_change_permission(self, request: HttpRequest, obj: M | None = None) -> bool:
        return False

    has_module_permission = has_view_permission
    has_add_permission = has_delete_permission = has_change_permission

    def changelist_view(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> HttpResponse:
        title = str(self.opts.verbose_name_plural).capitalize()
        shown = {"title": title, "is_nav_sidebar_enabled": False} | (extra_context or {})
        return super().changelist_view(request, shown)

    def visible(self, request: HttpRequest, object_id: str) -> M:
        if row := self.get_object(request, object_id):
            return row
        raise Http404(_("There is no such {verbose_name}.").format(verbose_name=self.opts.verbose_name))

    def page(
        self, request: HttpRequest, template: str, results: Results, status: int = 200, **more: Any
    ) -> HttpResponse:
        context = self.admin_site.each_context(request) | {
            "opts": self.opts,
            "is_nav_sidebar_enabled": False,
            "cluster": results.cluster,
            "results": results,
            "read_only": why_read_only(results.cluster, access_of(request.user)),
        }
        return TemplateResponse(request, f"admin/{template}.html", context | more, status=status)
