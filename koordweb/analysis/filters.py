"""The filters that list pages and the API share."""

import math
from typing import Any

import django_filters as filters
from django import forms
from django.db.models import Q, QuerySet

from koordweb.analysis.models import FindingResult
from koordweb.analysis.rows import HEAT_RESOURCES
from koordweb.analysis.snapshots import memory_of
from koordweb.engine.causes import CAUSES
from koordweb.engine.findings import TITLES
from koordweb.engine.reports.findings import SEVERITIES
from koordweb.inventory.models import Cluster
from koordweb.kube.annotations import DEFAULT_POLICY, RESERVED_CPUS_ONLY
from koordweb.kube.selector_text import parse_selector

HEAT_BANDS = {
    "0-25": (-math.inf, 0.25),
    "25-50": (0.25, 0.5),
    "50-75": (0.5, 0.75),
    "75-90": (0.75, 0.9),
    "90-100": (0.9, 1.0),
    "over-100": (1.0, math.inf),
}
"""By the share of allocatable that is taken: above the first figure, up to the second."""
NO_FIGURE = "no-figure"


def _choice(label: str, *values: str, field: str | None = None, **options: Any) -> Any:
    return filters.ChoiceFilter(
        field, choices=[(value, value) for value in values], label=label, empty_label="Any", **options
    )


def _check_selector(text: str) -> None:
    try:
        parse_selector(text)
    except ValueError as error:
        raise forms.ValidationError(str(error)) from error


class NodeFilter(filters.FilterSet):  # type: ignore[misc]
    name = filters.CharFilter("key", "icontains", label="Name")
    selector = filters.CharFilter(
        method="by_selector",
        label="Labels",
        validators=[_check_selector],
        max_length=2000,
        widget=forms.TextInput({"placeholder": "zone in (a,b), !gpu"}),
    )
    apply_policy = _choice("Apply policy", DEFAULT_POLICY, RESERVED_CPUS_ONLY)
    finding = _choice("Finding", "any", *sorted(TITLES), method="by_finding")
    taken = _choice(
        "Percent taken",
        *(f"{resource}:{band}" for resource in HEAT_RESOURCES for band in (*HEAT_BANDS, NO_FIGURE)),
        method="by_band",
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

    def by_band(self, rows: QuerySet[Any], _: str, choice: str) -> QuerySet[Any]:
        resource, _, band = choice.partition(":")
        if band == NO_FIGURE:
            return rows.filter(**{f"{resource}_share": None})
        bounds = zip(("gt", "lte"), HEAT_BANDS[band], strict=True)
        return rows.filter(**{f"{resource}_share__{test}": bound for test, bound in bounds if math.isfinite(bound)})


class BatchFilter(NodeFilter):
    apply_policy = finding = taken = None
    out_of_step = filters.BooleanFilter(
        label="Gap", widget=forms.Select(choices=[("", "Any"), ("true", "Out of step"), ("false", "Normal")])
    )


class ReservationFilter(filters.FilterSet):  # type: ignore[misc]
    name = filters.CharFilter("key", "icontains", label="Name")
    node = filters.CharFilter(label="Node")
    phase = _choice("Phase", "Pending", "Available", "Waiting", "Succeeded", "Failed")


class PendingFilter(filters.FilterSet):  # type: ignore[misc]
    name = filters.CharFilter("name", "icontains", label="Name")
    namespace = filters.CharFilter(label="Namespace")
    verdict = _choice("Verdict", "blocked", "fits", "unknown", field="shape__verdict")
    cause = filters.CharFilter(
        "shape__cause", label="Cause", widget=forms.Select(choices=[("", "Any"), *((c, c) for c in sorted(CAUSES))])
    )
    workload = filters.CharFilter(label="Workload", widget=forms.HiddenInput)
    quota = filters.CharFilter(label="Quota", widget=forms.HiddenInput)
    gang = filters.CharFilter(label="Gang", widget=forms.HiddenInput)


class PodFilter(filters.FilterSet):  # type: ignore[misc]
    name = filters.CharFilter("key", "icontains")
    namespace = filters.CharFilter(method="in_namespace")
    node = filters.CharFilter()
    phase = _choice("Phase", "Pending", "Running", "Succeeded", "Failed", "Unknown")

    def in_namespace(self, rows: QuerySet[Any], _: str, namespace: str) -> QuerySet[Any]:
        return rows.filter(key__startswith=f"{namespace}/")


class FindingFilter(filters.FilterSet):  # type: ignore[misc]
    severity = _choice("Severity", *reversed(SEVERITIES))
    code = _choice("Code", *sorted(TITLES))
    name = filters.CharFilter("name", "icontains", label="Object")
    node = filters.CharFilter(label="Node")


class NameFilter(filters.FilterSet):  # type: ignore[misc]
    name = filters.CharFilter("key", "icontains", label="Name")


class GangFilter(NameFilter):
    state = _choice("State", "incomplete", "blocked", "fits", "unknown", "running", "empty")


class SampleFilter(filters.FilterSet):  # type: ignore[misc]
    since = filters.IsoDateTimeFilter("at", "gte", label="Since")
