import re
from collections.abc import Mapping
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse, QueryDict
from django.utils.text import format_lazy
from django.utils.translation import gettext_lazy
from django_stubs_ext import StrOrPromise

from koordweb import wording
from koordweb.analysis.turns import TooMany
from koordweb.analysis.whatif import NotReady, ask
from koordweb.engine.admission.errors import BadQuestion
from koordweb.engine.config.releases import RELEASES
from koordweb.kube import keys
from koordweb.language import gettext as _
from koordweb.sources.documents import NotDocuments, read_documents
from koordweb.web import drafts, sheets
from koordweb.web.views.base import ClusterPage

_ROWS_SHOWN = 100
_SETTING = "set."
_OR_NONE = gettext_lazy("{example}, or {empty} for none")
_EXAMPLE = """apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: default}
spec:
  replicas: 10
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      schedulerName: koord-scheduler
      containers:
      - name: web
        image: web
        resources:
          limits: {cpu: 2, memory: 4Gi}"""


def _field(label: StrOrPromise, example: StrOrPromise, rows: int = 0, **options: Any) -> forms.CharField:
    attributes = {"placeholder": example, "spellcheck": "false"}
    widget = forms.Textarea(attributes | {"rows": rows}) if rows else forms.TextInput(attributes)
    return forms.CharField(label=label, required=False, widget=widget, **options)


def _names(text: str) -> list[str]:
    return text.replace(",", " ").split()


def _setting_lines(data: Mapping[str, Any]) -> str:
    """The Batch page sends one field for each setting, which become lines of the colocation field."""
    given = {name: value for name, value in data.items() if name.startswith(_SETTING) and value}
    return "\n".join(f"{name.removeprefix(_SETTING)}: {value}" for name, value in given.items())


class WhatIfForm(forms.Form):
    manifest = _field(gettext_lazy("Manifest, as YAML or JSON"), _EXAMPLE, rows=24, strip=False)
    each = forms.BooleanField(label=gettext_lazy("Judge each workload alone, and as new"), required=False)
    nodes = _field(gettext_lazy("Annotate these nodes"), "node-a, node-b")
    reservation = _field(
        gettext_lazy("with this reserved for the host"),
        format_lazy(_OR_NONE, example='{"reservedCPUs": "0-3"}', empty="{}"),
    )
    system_qos = _field(
        gettext_lazy("and this System QoS"), format_lazy(_OR_NONE, example='{"cpuset": "4-5"}', empty="{}")
    )
    colocation = _field(gettext_lazy("Change colocation settings"), "cpuReclaimThresholdPercent: 70", rows=2)
    pool = _field(gettext_lazy("only for the nodes with these labels"), "pool=general")
    drain = _field(gettext_lazy("Drain these nodes"), "node-a, node-b")
    drain_selector = _field(gettext_lazy("or those with these labels"), "zone in (a,b), !gpu")
    delete = _field(gettext_lazy("Delete these objects"), "Reservation/spare, Deployment/shop/web")
    add_nodes = _field(gettext_lazy("Add copies of a node"), "node-a=3")
    koordinator = forms.ChoiceField(
        label=gettext_lazy("Run another Koordinator release"),
        required=False,
        choices=[
            ("", gettext_lazy("The present one")),
            *((release.name, release.name) for release in RELEASES.values()),
        ],
    )

    def __init__(self, data: QueryDict | None, **options: Any) -> None:
        if data and (lines := _setting_lines(data)):
            data = data.copy()
            data["colocation"] = lines
        super().__init__(data, **options)

    def limit_to(self, namespace: str) -> None:
        """For a viewer of some namespaces. A field that is not shown is still read, so that `ask` refuses it."""
        for name in self.fields.keys() - {"manifest", "each", "delete"}:
            self.fields[name].widget = forms.HiddenInput()
        self.fields["manifest"].widget.attrs["placeholder"] = _EXAMPLE.replace("default", namespace)
        self.fields["delete"].widget.attrs["placeholder"] = f"Deployment/{namespace}/web"

    def clean_colocation(self) -> dict[str, Any]:
        text = self.cleaned_data["colocation"]
        try:
            documents = read_documents(text.encode())
        except NotDocuments as error:
            raise forms.ValidationError(_("This is not YAML or JSON: {error}.").format(error=error)) from error
        if text and (len(documents) != 1 or not isinstance(documents[0], dict)):
            raise forms.ValidationError(_("Write one setting on each line, such as cpuReclaimThresholdPercent: 70."))
        return documents[0] if text else {}

    def clean_add_nodes(self) -> dict[str, int]:
        found = [re.fullmatch(r"([^=]+)(?:=([0-9]{1,9}))?", text) for text in _names(self.cleaned_data["add_nodes"])]
        if not all(found):
            raise forms.ValidationError(_("Write a node's name and a number, such as node-a=3."))
        return {parts[1]: int(parts[2] or 1) for parts in found if parts}

    def clean(self) -> None:
        typed = self.cleaned_data
        if bool(typed.get("nodes")) != bool(typed.get("reservation") or typed.get("system_qos")):
            self.add_error("nodes", _("Give both the nodes and at least one annotation for them."))

    def question(self) -> dict[str, Any]:
        typed = self.cleaned_data
        texts = {keys.NODE_RESERVATION: typed["reservation"], keys.SYSTEM_QOS: typed["system_qos"]}
        return {
            "manifest": typed["manifest"] if typed["manifest"].strip() else None,
            "annotations": {node: {k: text for k, text in texts.items() if text} for node in _names(typed["nodes"])},
            **{part: _names(typed[part]) for part in ("drain", "delete")},
            **{
                part: typed[part]
                for part in ("each", "colocation", "pool", "drain_selector", "add_nodes", "koordinator")
            },
        }


class WhatIf(ClusterPage):
    """A query string fills the form in, so that other pages can link to a question."""

    template_name = "what_if.html"
    section = "what-if"

    def post(self, request: HttpRequest, **kwargs: str) -> HttpResponse:
        return self.get(request, **kwargs)

    def content(self, **kwargs: str) -> dict[str, Any]:
        asked = self.request.method == "POST"
        initial = {"colocation": _setting_lines(drafts.typed())} | self.request.GET.dict()
        form = WhatIfForm(self.request.POST if asked else None, initial=initial)
        if self.results.scope:
            form.limit_to(self.results.scope.in_order[0])
        context = {"form": form, "still": True, "rows_shown": _ROWS_SHOWN}
        if form.is_valid():
            question = form.question()
            try:
                in_full = re.fullmatch(r"workload-([0-9]{1,4})-nodes", self.download)
                context["answer"] = answer = ask(self.results, question, int(in_full[1]) if in_full else 0)
                added = {("Node", node.name) for node in answer.nodes if node.added}
                context["imagined"] = added | {("Namespace", own.namespace) for own in answer.refused}
                context["csv"] = sheets.of_simulation(answer)
                context["proposed"] = any(own for name, own in question.items() if name not in ("manifest", "each"))
            except BadQuestion as error:
                form.add_error(None, wording.say(error.message))
            except NotReady as error:
                form.add_error(None, str(error))
            except TooMany as error:
                form.add_error(None, str(error))
                context["too_many"] = error
        return context
