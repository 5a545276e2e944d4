"""The list of plans, the form of each goal, and one plan."""

from typing import Any
from urllib.parse import urlencode

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern, path, re_path
from django.utils.translation import gettext_lazy
from django_stubs_ext import StrOrPromise

from koordweb import wording
from koordweb.analysis import summaries
from koordweb.analysis.results import Missing
from koordweb.analysis.turns import TooMany
from koordweb.analysis.whatif import NotReady
from koordweb.engine.admission.errors import BadQuestion
from koordweb.engine.plans.plan import Question
from koordweb.engine.plans.progress_nodes import TouchedNode
from koordweb.kube import keys
from koordweb.language import gettext
from koordweb.plans import asking
from koordweb.plans.models import SavedPlan
from koordweb.plans.reports import detail_of
from koordweb.web.views.base import ClusterPage

GOALS = {
    "start": gettext_lazy("Start a job"),
    "remove": gettext_lazy("Give nodes back"),
    "add": gettext_lazy("Add nodes"),
}
_FIELDS = {
    "start": ("kind", "name", "manifest", "exclude_namespaces", "exclude_labels", "exclude_nodes", "max_moves"),
    "remove": ("selector", "exclude_namespaces", "exclude_labels", "exclude_nodes", "max_moves"),
    "add": ("selector", "exclude_nodes"),
}
_OFFERED, _GROUPS_SEEN = 5, 100
_NODES_PER_PAGE, _LINES_SHOWN = 36, 600
_PARTS = ("add", "moves", "placements", "remove")


def _text(label: StrOrPromise, example: StrOrPromise, rows: int = 0, **options: Any) -> forms.CharField:
    attributes = {"placeholder": example, "spellcheck": "false"}
    widget = forms.Textarea(attributes | {"rows": rows}) if rows else forms.TextInput(attributes)
    return forms.CharField(label=label, required=False, widget=widget, **options)


class PlanForm(forms.Form):
    kind = forms.ChoiceField(
        label=gettext_lazy("Start this"),
        required=False,
        choices=[(kind, kind) for kind in ("Pod", "Gang", "Reservation")],
    )
    name = _text(gettext_lazy("named"), gettext_lazy("namespace/name"))
    manifest = _text(
        gettext_lazy("or this manifest, as YAML or JSON"), "apiVersion: batch/v1\nkind: Job\n…", rows=8, strip=False
    )
    selector = _text(gettext_lazy("Among the nodes with these labels"), "pool=gpu, zone in (a,b)")
    exclude_namespaces = _text(gettext_lazy("Move no pod of these namespaces"), "payments, databases")
    exclude_labels = _text(gettext_lazy("or with these labels, one selector on a line"), "tier=critical", rows=2)
    exclude_nodes = _text(gettext_lazy("Leave these nodes out"), "node-a, node-b")
    max_moves = forms.IntegerField(
        label=gettext_lazy("Move at most this many pods"), required=False, min_value=0, max_value=10**6
    )
    allow_local_data = forms.BooleanField(
        label=gettext_lazy("Pods with local data may move, and lose it"), required=False
    )

    def __init__(self, goal: str, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.goal = goal
        kept = (*_FIELDS[goal], *(["allow_local_data"] if goal != "add" else []))
        self.fields = {name: self.fields[name] for name in kept}

    def question(self) -> dict[str, Any]:
        typed = {name: own for name, own in self.cleaned_data.items() if own not in ("", None)}
        kind, (namespace, _, name) = typed.pop("kind", "Pod"), typed.pop("name", "").rpartition("/")
        if name:
            namespace = "" if kind == "Reservation" else namespace or "default"
            typed["subject"] = {"kind": kind, "namespace": namespace, "name": name}
        for part in ("exclude_namespaces", "exclude_nodes"):
            typed[part] = typed.get(part, "").replace(",", " ").split()
        typed["exclude_labels"] = list(filter(None, map(str.strip, typed.get("exclude_labels", "").splitlines())))
        typed["manifest"] = typed["manifest"] if typed.get("manifest", "").strip() else None
        return typed | {"goal": self.goal}


def _as_typed(question: Question) -> dict[str, Any]:
    """What fills the form in for this question."""
    subject = question.subject
    typed = {
        "kind": subject.kind if subject else "",
        "name": f"{subject.namespace}/{subject.name}".lstrip("/") if subject else "",
        "selector": question.selector,
        "exclude_namespaces": ", ".join(question.exclude_namespaces),
        "exclude_labels": "\n".join(question.exclude_labels),
        "exclude_nodes": ", ".join(question.exclude_nodes),
        "max_moves": "" if question.max_moves is None else str(question.max_moves),
        "allow_local_data": "on" * question.allow_local_data,
    }
    return {name: text for name, text in typed.items() if text}


class PlansPage(ClusterPage):
    """A page whose `content` may end in another response, under `response`."""

    section = "plans"

    @property
    def caller(self) -> Any:
        return self.request.user

    def answer(self, context: dict[str, Any]) -> HttpResponse:
        response: HttpResponse = context.get("response") or super().answer(context | {"goals": GOALS})
        return response

    def go_to(self, saved: SavedPlan) -> dict[str, Any]:
        return {"response": redirect("plan", self.results.cluster.name, saved.pk)}


class PlanList(PlansPage):
    def content(self, **kwargs: str) -> dict[str, Any]:
        blocked = self.results.pending().filter(equivalence__verdict="blocked")
        largest = [group["example"] for group in summaries.pending_groups(blocked, "workload")[:_GROUPS_SEEN]]
        examples = {row.key: row.explanation for row in blocked.filter(key__in=largest)}
        explained = filter(None, map(examples.get, largest))
        page = self.page_of(asking.plans_of(self.results.cluster))
        return {
            "hurried": any(saved.is_unsearched for saved in page),
            "scattered": [own for own in explained if own.shortage and own.shortage.kind == "scattered"][:_OFFERED],
            "page": page,
        }


class NewPlan(PlansPage):
    """A query string fills the form in."""

    template_name = "plans/new.html"

    def post(self, request: HttpRequest, **kwargs: str) -> HttpResponse:
        return self.get(request, **kwargs)

    def content(self, **kwargs: str) -> dict[str, Any]:
        sent = self.request.POST if self.request.method == "POST" else None
        form = PlanForm(kwargs["goal"], sent, initial=self.request.GET.dict())
        context = {"form": form, "goal": form.goal, "still": True}
        if form.is_valid():
            try:
                return self.go_to(asking.ask(self.results, form.question(), self.caller))
            except BadQuestion as error:
                form.add_error(None, wording.say(error.message))
            except NotReady as error:
                form.add_error(None, str(error))
            except TooMany as error:
                form.add_error(None, str(error))
                context["too_many"] = error
        return context


class PlanPage(PlansPage):
    template_name = "plans/plan.html"

    def post(self, request: HttpRequest, **kwargs: str) -> HttpResponse:
        return self.get(request, **kwargs)

    def content(self, **kwargs: str) -> dict[str, Any]:
        saved = asking.find_plan(self.results.cluster, int(kwargs["number"]))
        if self.request.method == "POST":
            return self._act(saved, self.request.POST.get("action", ""))
        detail = detail_of(saved, "")
        if which := self.parameter("script"):
            return {"response": _download(saved, which, {"run": detail.script, "abandon": detail.abandon_script})}
        steps = [
            (part, step, status)
            for part in (_PARTS if detail.plan and detail.review else ())
            for step, status in zip(getattr(detail.plan, part), getattr(detail.review, part), strict=True)
        ]
        recipe = detail.recipe.steps if detail.recipe else []
        nodes = Paginator(detail.nodes, _NODES_PER_PAGE).get_page(self.request.GET.get("nodes"))
        return {
            "saved": saved,
            "detail": detail,
            "plan": detail.plan,
            "page": self.page_of(steps),
            "steps_done": sum(status.state == "done" for _, _, status in steps),
            "broken": [status.reason for _, _, status in steps if status.state == "broken"],
            "nodes": nodes,
            "drawn": [(node, *_bars(node)) for node in nodes],
            "commands": [(step.title, *_first_lines(step.commands)) for step in recipe],
            "typed": _as_typed(saved.question),
            "query": urlencode(_as_typed(saved.question)),
            "may_change": asking.may_change(saved, self.caller),
            "hurried": saved.is_unsearched,
            "still": not saved.is_followed,
        }

    def _act(self, saved: SavedPlan, action: str) -> dict[str, Any]:
        match action:
            case "cancel":
                asking.cancel(saved, self.caller)
            case "follow":
                asking.follow(saved)
            case "delete":
                asking.delete(saved, self.caller)
                messages.success(self.request, gettext("Plan {number} was deleted.").format(number=saved.pk))
                return {"response": redirect("plans", self.results.cluster.name)}
            case "again":
                try:
                    saved = asking.ask_again(self.results, saved, self.caller)
                except (NotReady, TooMany) as error:
                    messages.error(self.request, str(error))
        return self.go_to(saved)


def _download(saved: SavedPlan, which: str, scripts: dict[str, str | None]) -> HttpResponse:
    if not (script := scripts.get(which)):
        raise Missing(gettext("Plan {number} has no such script now. Its page says why.").format(number=saved.pk))
    named = {"Content-Disposition": f'attachment; filename="plan-{saved.pk}-{which}.sh"'}
    return HttpResponse(script, content_type="text/x-shellscript; charset=utf-8", headers=named)


def _first_lines(commands: list[str]) -> tuple[str, bool]:
    """And whether that is all."""
    lines = "\n".join(commands).split("\n")
    return "\n".join(lines[:_LINES_SHOWN]), len(lines) <= _LINES_SHOWN


def _bars(node: TouchedNode) -> tuple[list[tuple[str, str, str]], list[tuple[str, str, str]], list[str]]:
    """The segments before and after, and the lines between GPUs, all in hundredths of the bar."""
    whole = max(node.allocatable, node.before, node.after, 1)

    def segments(*names: str) -> list[tuple[str, str, str]]:
        sizes = [100 * getattr(node, name) / whole for name in names]
        return [(names[at], f"{sum(sizes[:at]):.2f}", f"{size:.2f}") for at, size in enumerate(sizes) if size]

    cards = range(100, min(whole, 3200), 100) if node.resource == keys.GPU else ()
    return (
        segments("stays", "leaves"),
        segments("stays", "arrives", "starts"),
        [f"{100 * c / whole:.2f}" for c in cards],
    )


in_cluster: list[URLPattern] = [
    path("plans/", PlanList.as_view(), name="plans"),
    re_path(rf"^plans/(?P<goal>{'|'.join(GOALS)})/$", NewPlan.as_view(), name="new-plan"),
    path("plans/<int:number>/", PlanPage.as_view(), name="plan"),
]
