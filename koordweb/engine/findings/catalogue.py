"""Every code with its severity, and the one way in which a finding is made."""

from collections.abc import Iterable
from typing import NamedTuple

from koordweb.engine.reports.findings import SEVERITIES, Finding, Severity
from koordweb.kube.messages import Message, Value
from koordweb.kube.meta import KubeObject

RULES: dict[str, Severity] = {
    "component-down": "error",
    "component-degraded": "warning",
    "component-missing": "warning",
    "version-skew": "warning",
    "scheduler-config-unreadable": "warning",
    "manager-plugins-mistaken": "warning",
    "colocation-config-invalid": "error",
    "colocation-entry-invalid": "warning",
    "colocation-entry-shadowed": "warning",
    "colocation-setting-ignored": "warning",
    "thresholds-conflict": "warning",
    "metric-missing": "warning",
    "metric-stale": "warning",
    "topology-missing": "warning",
    "topology-stale": "warning",
    "annotation-ignored": "warning",
    "system-qos-malformed": "error",
    "node-setting-invalid": "error",
    "double-deduction": "warning",
    "reserved-cpus-pinned": "warning",
    "reserved-cpus-nonexistent": "warning",
    "reserved-cpus-unreported": "warning",
    "shared-pool-short": "warning",
    "node-fully-reserved": "warning",
    "batch-oversold": "warning",
    "reserved-capacity-oversold": "warning",
    "reservation-idle": "info",
    "reservation-never-scheduled": "warning",
    "reservation-unusable": "warning",
    "reservation-expiry-overridden": "warning",
    "reservation-owner-unmarked": "warning",
    "quota-label-unknown": "warning",
    "quota-invalid": "warning",
    "quota-min-oversold": "warning",
    "class-label-mistyped": "warning",
    "be-pod-ordinary-resources": "warning",
    "wrong-scheduler": "warning",
    "gang-undefined": "warning",
    "gang-label-ignored": "warning",
    "network-topology-ignored": "warning",
    "prefer-gather-ignored": "info",
    "pcie-exclusivity-ignored": "warning",
    "partition-scores-reversed": "warning",
}
_ORDER = {code: position for position, code in enumerate(RULES)}
TITLES = {code: Message(f"title.{code}") for code in RULES}


class Target(NamedTuple):
    """The object that a finding is about."""

    kind: str
    namespace: str
    name: str
    node: str = ""

    @classmethod
    def of(cls, found: KubeObject) -> "Target":
        return cls(type(found).__name__, found.namespace, found.name, found.node)


class Problem(NamedTuple):
    """One thing that is wrong with an object, and what to do about it."""

    evidence: tuple[Message, ...]
    advice: tuple[Message, ...]
    command: str = ""

    def adding(self, evidence: Message | None = None, advice: Message | None = None) -> "Problem":
        return Problem(
            (*self.evidence, *filter(None, [evidence])), (*self.advice, *filter(None, [advice])), self.command
        )


def problem(name: str, /, command: str = "", advice: Message | None = None, **values: Value) -> Problem:
    """The evidence is the template `name` of finding.toml. Unless it is given, the advice is `name-fix`."""
    return Problem((Message(f"finding.{name}", **values),), (advice or Message(f"finding.{name}-fix"),), command)


def finding(code: str, target: Target, *problems: Problem) -> list[Finding]:
    """One for all the problems, if there are any, since a code and an object identify it."""
    if not problems:
        return []
    advice = _paragraph(sentence for each in problems for sentence in each.advice)
    commands = list(dict.fromkeys(each.command for each in problems if each.command))
    found = Finding(
        code=code,
        severity=RULES[code],
        title=TITLES[code],
        **target._asdict(),
        evidence=_paragraph(sentence for each in problems for sentence in each.evidence),
        advice=advice,
        commands=commands,
        fix=Message("finding.fix", lines=[advice, *commands]),
    )
    return [found]


def _paragraph(sentences: Iterable[Message]) -> Message:
    parts = list(dict.fromkeys(sentences))
    return parts[0] if len(parts) == 1 else Message("common.paragraph", parts=parts)


def worst_first(findings: list[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda f: (-SEVERITIES.index(f.severity), _ORDER[f.code], f.kind, f.namespace, f.name))
