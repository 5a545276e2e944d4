"""The lists that pages and the API share: their rows, filters and orderings."""

import math
import re
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

import django_filters as filters
from django import forms
from django.db.models import Case, Exists, F, OuterRef, Q, QuerySet, Value, When
from django.db.models.functions import Concat
from django.utils.translation import gettext_lazy
from django_stubs_ext import StrOrPromise

from koordweb.analysis.memory import memory_of
from koordweb.analysis.models import FindingResult, NodeResult
from koordweb.analysis.occurring import HEAT_BANDS, NO_FIGURE
from koordweb.analysis.results import Results
from koordweb.analysis.rows import HEAT_RESOURCES
from koordweb.analysis.summaries import without_kind
from koordweb.engine.findings import TITLES
from koordweb.engine.reports.findings import SEVERITIES
from koordweb.inventory.models import Cluster
from koordweb.kube.annotations import DEFAULT_POLICY, RESERVED_CPUS_ONLY
from koordweb.kube.selector_text import parse_selector
from koordweb.language import gettext_noop
from koordweb.wording import say

_TITLE_RANK = Case(
    *(When(code=code, then=rank) for rank, code in enumerate(sorted(TITLES, key=lambda c: say(TITLES[c]).lower())))
)


_NAME = gettext_lazy("Name")


class _Terms(filters.widgets.CSVWidget):  # type: ignore[misc]
    def value_from_datadict(self, data: Any, files: Any, name: str) -> list[str]:
        """A parameter that is repeated adds its terms."""
        return [term.strip() for value in data.getlist(name) for term in value.split(",")] if name in data else []


class Ordering(filters.OrderingFilter):  # type: ignore[misc]
    """`?ordering=-free_cpu,name`. Each name is a column's own, or is given with its column."""

    def __init__(self, *names: str, **columns: str) -> None:
        fields = [*zip(names, names, strict=True), *((column, name) for name, column in columns.items())]
        refusal = f"This list cannot be ordered by %(value)r. Use any of {', '.join([*names, *columns])}."
        meaning = "What to sort by, with `-` for descending. Unknown values come last."
        super().__init__(fields=fields, widget=_Terms, help_text=meaning, error_messages={"invalid_choice": refusal})

    def filter(self, rows: QuerySet[Any], terms: list[str] | None) -> QuerySet[Any]:
        """Ties keep the list's own order, so that pages do not overlap."""
        columns = (self.get_ordering_value(term) for term in terms or () if term)
        order = [F(c[1:]).desc(nulls_last=True) if c[0] == "-" else F(c).asc(nulls_last=True) for c in columns]
        return rows.order_by(*order, *(rows.query.order_by or rows.model._meta.ordering or ["pk"])) if order else rows


class TimeFilter(filters.IsoDateTimeFilter):  # type: ignore[misc]
    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, validators=[_check_time], **options)

    def filter(self, rows: QuerySet[Any], time: datetime | None) -> Any:
        """RFC 3339 allows offsets that PostgreSQL refuses."""
        return super().filter(rows, time and time.astimezone(UTC))


def _check_time(time: datetime) -> None:
    try:
        time.astimezone(UTC)
    except OverflowError as error:
        raise forms.ValidationError("Give a time between the years 1 and 9999, in UTC.") from error


def choice(label: StrOrPromise, *values: str, field: str | None = None, **options: Any) -> Any:
    """Words are translated. Kubernetes' own values, which begin with a capital, are not."""
    choices = [(value, gettext_lazy(value) if value.islower() else value) for value in values]
    return filters.ChoiceFilter(field, choices=choices, label=label, empty_label=gettext_lazy("Any"), **options)


class _Name(filters.CharFilter):  # type: ignore[misc]
    """Any part of a name, which may come with its namespace or its kind: `shop/web`, `pod/web`, `Deployment web`."""

    def __init__(self, column: str, *qualified: str, label: StrOrPromise = _NAME) -> None:
        """The `qualified` columns have a namespace or kind in front, and are searched only for a text that has one."""
        super().__init__(column, "icontains", label=label)
        self.qualified = qualified

    def filter(self, rows: QuerySet[Any], text: str) -> QuerySet[Any]:
        columns = (self.field_name, *(self.qualified if re.search("[/ ]", text or "") else ()))
        tests = [(f"{column}__icontains", name) for column in columns for name in {text, without_kind(text or "")}]
        return rows.filter(Q(*tests, _connector=Q.OR)) if text else rows


class TypedNode(filters.CharFilter):  # type: ignore[misc]
    """For pages: the node of that name or, if there is none, all that have the text in theirs."""

    def filter(self, rows: QuerySet[Any], text: str) -> QuerySet[Any]:
        if not text:
            return rows
        name = without_kind(text).lower()
        is_whole = Exists(NodeResult.objects.filter(cluster=OuterRef("cluster"), key=name))
        return rows.filter(Q(node=name) | (Q(node__icontains=name) & ~is_whole))


def _check_selector(text: str) -> None:
    try:
        parse_selector(text)
    except ValueError as error:
        # django-filter formats every message, so the caller's own `%` has to come as a parameter.
        raise forms.ValidationError("%(problem)s", params={"problem": str(error)}) from error


class Listing(filters.FilterSet):  # type: ignore[misc]
    """A list of a cluster's results."""

    rows: Callable[[Results], QuerySet[Any]]
    needs: tuple[str, ...] = ()
    """The kinds without which it is incomplete."""


class _ByName(Listing):
    name = _Name("key")


class NodeFilter(_ByName):
    rows = staticmethod(Results.nodes)
    needs: tuple[str, ...] = ("Node",)
    selector = filters.CharFilter(
        method="by_selector",
        label=gettext_lazy("Labels"),
        validators=[_check_selector],
        max_length=2000,
        widget=forms.TextInput({"placeholder": "zone in (a,b), !gpu"}),
    )
    apply_policy = choice(gettext_lazy("Apply policy"), DEFAULT_POLICY, RESERVED_CPUS_ONLY)
    finding = filters.ChoiceFilter(
        method="by_finding",
        label=gettext_lazy("Finding"),
        choices=[("any", gettext_lazy("Has a finding")), *((c, c) for c in sorted(TITLES))],
    )
    taken = choice(
        gettext_lazy("Percent taken"),
        *(f"{resource}:{band}" for resource in HEAT_RESOURCES for band in (*HEAT_BANDS, NO_FIGURE)),
        method="by_band",
    )
    gpus = filters.ChoiceFilter(
        method="by_gpus",
        label=gettext_lazy("GPUs"),
        choices=[
            ("some", gettext_lazy("Has GPUs")),
            ("free", gettext_lazy("A whole card free")),
            ("full", gettext_lazy("No whole card free")),
            ("none", gettext_lazy("None")),
        ],
        empty_label=gettext_lazy("Any"),
    )
    gpu_model = filters.CharFilter(label=gettext_lazy("GPU model"))
    ordering = Ordering(
        *("apply_policy", "reserved_cpus", "system_qos_cpus", "allocatable_cpu", "allocatable_memory"),
        *("free_cpu", "free_memory", "batch_cpu", "batch_memory", "mid_cpu", "mid_memory"),
        *("batch_cpu_requested", "batch_cpu_share", "out_of_step", "gpus", "free_gpus"),
        name="key",
    )

    def by_selector(self, rows: QuerySet[Any], _: str, text: str) -> QuerySet[Any]:
        cluster, selector = Cluster.objects.filter(pk__in=rows.values("cluster")[:1]).first(), parse_selector(text)
        nodes = memory_of(cluster).figures(cluster) if cluster else ()
        return rows.filter(key__in=[node.name for node in nodes if selector.matches(node.labels)])

    def by_finding(self, rows: QuerySet[Any], _: str, code: str) -> QuerySet[Any]:
        findings = FindingResult.objects.filter(
            Q() if code == "any" else Q(code=code), cluster__in=rows.values("cluster")[:1]
        )
        return rows.filter(key__in=findings.values("node"))

    def by_gpus(self, rows: QuerySet[Any], _: str, choice: str) -> QuerySet[Any]:
        tests = {"some": ~Q(gpus=None), "free": Q(free_cards__gt=0), "full": Q(free_cards=0), "none": Q(gpus=None)}
        return rows.filter(tests[choice])

    def by_band(self, rows: QuerySet[Any], _: str, choice: str) -> QuerySet[Any]:
        resource, _, band = choice.partition(":")
        if band == NO_FIGURE:
            return rows.filter(**{f"{resource}_share": None})
        bounds = zip(("gt", "lte"), HEAT_BANDS[band], strict=True)
        return rows.filter(**{f"{resource}_share__{test}": bound for test, bound in bounds if math.isfinite(bound)})


class GpuFilter(NodeFilter):
    needs = ("Node", "Pod", "Reservation")
    apply_policy = finding = taken = None

    @staticmethod
    def rows(results: Results) -> QuerySet[Any]:
        return results.nodes().exclude(gpus=None).order_by("gpu_model", "key")


class BatchFilter(NodeFilter):
    needs = ("Node", "NodeMetric", "ConfigMap")
    apply_policy = finding = taken = gpus = gpu_model = None
    out_of_step = filters.BooleanFilter(
        label=gettext_lazy("Gap"),
        widget=forms.Select(
            choices=[("", gettext_lazy("Any")), ("true", gettext_lazy("Outdated")), ("false", gettext_lazy("Normal"))]
        ),
    )


class ReservationFilter(_ByName):
    rows, needs = staticmethod(Results.reservations), ("Reservation",)
    node = filters.CharFilter(label=gettext_lazy("Node"))
    phase = choice(gettext_lazy("Phase"), "Pending", "Available", "Waiting", "Succeeded", "Failed")
    ordering = Ordering("node", "phase", "policy", "idle_cpu", "waste", name="key")


class PendingFilter(Listing):
    needs = ("Pod", "Reservation")
    name = _Name("name", "full_name", "workload", "gang")
    namespace = filters.CharFilter(label=gettext_lazy("Namespace"))
    verdict = choice(
        gettext_lazy("Verdict"), gettext_noop("blocked"), gettext_noop("fits"), "unknown", field="equivalence__verdict"
    )
    cause = filters.CharFilter("equivalence__cause", label=gettext_lazy("Cause"))
    workload = filters.CharFilter(label=gettext_lazy("Workload"), widget=forms.HiddenInput)
    quota = filters.CharFilter(label=gettext_lazy("Quota"), widget=forms.HiddenInput)
    gang = filters.CharFilter(label="Gang", widget=forms.HiddenInput)
    ordering = Ordering(
        "kind",
        "namespace",
        "name",
        "created_at",
        verdict="equivalence__verdict",
        cause="equivalence__cause",
    )

    @staticmethod
    def rows(results: Results) -> QuerySet[Any]:
        return results.pending().alias(full_name=Concat("namespace", Value("/"), "name"))


class PodFilter(_ByName):
    rows, needs = staticmethod(Results.pods), ("Pod",)
    namespace = filters.CharFilter(method="in_namespace")
    node = filters.CharFilter()
    phase = choice(gettext_lazy("Phase"), "Pending", "Running", "Succeeded", "Failed", "Unknown")
    ordering = Ordering("node", "phase", name="key")

    def in_namespace(self, rows: QuerySet[Any], _: str, namespace: str) -> QuerySet[Any]:
        return rows.filter(key__startswith=f"{namespace}/")


class FindingFilter(Listing):
    needs = (
        "Node",
        "Pod",
        "Reservation",
        "NodeMetric",
        "NodeResourceTopology",
        "ConfigMap",
        "Deployment",
    )
    severity = choice(gettext_lazy("Severity"), *reversed(SEVERITIES))
    code = choice(gettext_lazy("Finding"), *sorted(TITLES))
    name = _Name("name", "full_name", label=gettext_lazy("Object"))
    node = filters.CharFilter(label=gettext_lazy("Node"))
    ordering = Ordering("code", "kind", "name", "node", severity="rank")

    @staticmethod
    def rows(results: Results) -> QuerySet[Any]:
        """Pages sort by `title`."""
        return results.findings().alias(title=_TITLE_RANK)


class QuotaFilter(_ByName):
    rows, needs = staticmethod(Results.quotas), ("ElasticQuota",)
    ordering = Ordering(name="key", tree="position")


class GangFilter(_ByName):
    rows, needs = staticmethod(Results.gangs), ("Pod", "PodGroup")
    state = choice(
        gettext_lazy("State"),
        gettext_noop("incomplete"),
        "blocked",
        "fits",
        "unknown",
        gettext_noop("running"),
        gettext_noop("empty"),
    )
    ordering = Ordering("state", "waiting", name="key")


class PastWaitFilter(_ByName):
    rows = staticmethod(Results.past_waits)
    ordering = Ordering("created_at", "ended_at", "node", "verdict", "cause", name="key")


class SampleFilter(Listing):
    rows = staticmethod(Results.samples)
    since = TimeFilter("at", "gte", label="Since")
    ordering = Ordering("at")
