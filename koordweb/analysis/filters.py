"""The filters that list pages and the API share."""

from typing import Any

import django_filters as filters
from django.db.models import QuerySet

from koordweb.kube.annotations import DEFAULT_POLICY, RESERVED_CPUS_ONLY


def _choices(*values: str) -> list[tuple[str, str]]:
    return [(value, value) for value in values]


class NodeFilter(filters.FilterSet):  # type: ignore[misc]
    name = filters.CharFilter("key", "icontains", label="Name")
    apply_policy = filters.ChoiceFilter(
        choices=_choices(DEFAULT_POLICY, RESERVED_CPUS_ONLY), label="Apply policy", empty_label="Any"
    )


class ReservationFilter(filters.FilterSet):  # type: ignore[misc]
    name = filters.CharFilter("key", "icontains", label="Name")
    node = filters.CharFilter(label="Node")
    phase = filters.ChoiceFilter(
        choices=_choices("Pending", "Available", "Waiting", "Succeeded", "Failed"), label="Phase", empty_label="Any"
    )


class PendingFilter(filters.FilterSet):  # type: ignore[misc]
    name = filters.CharFilter("name", "icontains", label="Name")
    namespace = filters.CharFilter(label="Namespace")
    verdict = filters.ChoiceFilter(
        "shape__verdict", choices=_choices("blocked", "fits", "unknown"), label="Verdict", empty_label="Any"
    )
    cause = filters.CharFilter("shape__cause", label="Cause")


class PodFilter(filters.FilterSet):  # type: ignore[misc]
    namespace = filters.CharFilter(method="in_namespace")
    node = filters.CharFilter()
    phase = filters.ChoiceFilter(choices=_choices("Pending", "Running", "Succeeded", "Failed", "Unknown"))

    def in_namespace(self, rows: QuerySet[Any], _: str, namespace: str) -> QuerySet[Any]:
        return rows.filter(key__startswith=f"{namespace}/")
