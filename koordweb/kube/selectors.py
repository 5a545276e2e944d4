"""Label selectors, node selectors, taints and tolerations."""

import re
from collections.abc import Iterable, Mapping

import msgspec

from koordweb.kube.meta import Slim

_NAME = r"[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_DNS_LABEL = r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
_KEY = re.compile(rf"(?:(?=[^/]{{1,253}}/){_DNS_LABEL}(?:\.{_DNS_LABEL})*/)?{_NAME}")
_VALUE = re.compile(rf"(?:{_NAME})?")
_INTEGER = re.compile(r"[+-]?[0-9]{1,19}")


class Requirement(Slim):
    key: str = ""
    operator: str = ""
    values: list[str] = []

    @property
    def valid(self) -> bool:
        if not _KEY.fullmatch(self.key) or not all(map(_VALUE.fullmatch, self.values)):
            return False
        if self.operator in ("Gt", "Lt"):
            return len(self.values) == 1 and bool(_INTEGER.fullmatch(self.values[0]))
        return self.operator in (("In", "NotIn") if self.values else ("Exists", "DoesNotExist"))

    def accepts(self, value: str | None) -> bool:
        """`value` is None where the label is absent."""
        match self.operator:
            case "In":
                return value in self.values
            case "NotIn":
                return value not in self.values
            case "Exists":
                return value is not None
            case "DoesNotExist":
                return value is None
            case "Gt" | "Lt" if self.valid and value is not None and _INTEGER.fullmatch(value):
                bound = int(self.values[0])
                return int(value) > bound if self.operator == "Gt" else int(value) < bound
        return False

    def __str__(self) -> str:
        return f"{self.key} {self.operator}" + (f" ({', '.join(self.values)})" if self.values else "")


class LabelSelector(Slim):
    match_labels: dict[str, str] = {}
    match_expressions: list[Requirement] = []

    @property
    def valid(self) -> bool:
        labels = (Requirement(key, "In", [value]) for key, value in self.match_labels.items())
        return all(r.valid and r.operator not in ("Gt", "Lt") for r in (*labels, *self.match_expressions))

    def matches(self, labels: Mapping[str, str]) -> bool:
        return self.match_labels.items() <= labels.items() and all(
            requirement.accepts(labels.get(requirement.key)) for requirement in self.match_expressions
        )

    def __str__(self) -> str:
        parts = [*(f"{key}={value}" for key, value in self.match_labels.items()), *map(str, self.match_expressions)]
        return ", ".join(parts) or "any labels"


class NodeSelectorTerm(Slim):
    match_expressions: list[Requirement] = []
    match_fields: list[Requirement] = []

    @property
    def usable(self) -> bool:
        """An empty or invalid term matches nothing."""
        return (
            bool(self.match_expressions or self.match_fields)
            and all(requirement.valid for requirement in self.match_expressions)
            and all(field.operator in ("In", "NotIn") and len(field.values) == 1 for field in self.match_fields)
        )

    def matches(self, name: str, labels: Mapping[str, str]) -> bool:
        return (
            all(requirement.accepts(labels.get(requirement.key)) for requirement in self.match_expressions)
            and all(field.accepts(name if field.key == "metadata.name" else "") for field in self.match_fields)
            and self.usable
        )

    def __str__(self) -> str:
        return " and ".join(map(str, (*self.match_expressions, *self.match_fields))) or "an empty term"


class NodeSelector(Slim):
    node_selector_terms: list[NodeSelectorTerm] = []

    def matches(self, name: str, labels: Mapping[str, str]) -> bool:
        return any(term.matches(name, labels) for term in self.node_selector_terms)


class Taint(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    key: str = ""
    value: str = ""
    effect: str = ""

    @property
    def blocks_scheduling(self) -> bool:
        return self.effect in ("NoSchedule", "NoExecute")

    def __str__(self) -> str:
        return f"{self.key}={self.value}:{self.effect}" if self.value else f"{self.key}:{self.effect}"


CORDON = Taint("node.kubernetes.io/unschedulable", effect="NoSchedule")


class Toleration(Slim):
    key: str = ""
    operator: str = ""
    value: str = ""
    effect: str = ""

    def covers(self, taint: Taint) -> bool:
        if (self.effect and self.effect != taint.effect) or (self.key and self.key != taint.key):
            return False
        return self.operator == "Exists" or (self.operator in ("", "Equal") and self.value == taint.value)


def untolerated(taints: Iterable[Taint], tolerations: list[Toleration]) -> list[Taint]:
    return [t for t in taints if t.blocks_scheduling and not any(toleration.covers(t) for toleration in tolerations)]
