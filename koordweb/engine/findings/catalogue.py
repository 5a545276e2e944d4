"""Every code, with its severity and title, and the one way in which a finding is made."""

from typing import NamedTuple

from koordweb.engine.reports.findings import SEVERITIES, Finding, Severity
from koordweb.kube.meta import KubeObject
from koordweb.kube.units import printable

RULES: dict[str, tuple[Severity, str]] = {
    "component-down": ("error", "A Koordinator component has no ready replica"),
    "component-degraded": ("warning", "A Koordinator component is short of replicas"),
    "component-missing": ("warning", "A Koordinator component is not installed"),
    "version-skew": ("warning", "Koordinator's components run different releases"),
    "scheduler-config-unreadable": ("warning", "The scheduler's configuration cannot be read"),
    "manager-plugins-mistaken": ("warning", "koord-manager's plugin list does not do what it says"),
    "colocation-config-invalid": ("error", "The colocation config is invalid"),
    "colocation-entry-invalid": ("warning", "A nodeConfigs entry is invalid"),
    "colocation-entry-shadowed": ("warning", "A nodeConfigs entry is hidden by an earlier one"),
    "colocation-setting-ignored": ("warning", "A colocation setting has no effect"),
    "thresholds-conflict": ("warning", "Pods are evicted below the threshold at which they are placed"),
    "metric-missing": ("warning", "koordlet has reported no usage"),
    "metric-stale": ("warning", "koordlet has stopped reporting usage"),
    "topology-missing": ("warning", "koordlet has reported no CPU topology"),
    "topology-stale": ("warning", "The CPU topology does not match the node"),
    "annotation-ignored": ("warning", "Koordinator silently ignores an annotation or label"),
    "system-qos-malformed": ("error", "A malformed System QoS annotation stops topology reports"),
    "node-setting-invalid": ("error", "A node's setting breaks scheduling on it"),
    "double-deduction": ("warning", "The same CPUs may be deducted twice"),
    "reserved-cpus-pinned": ("warning", "Reserved CPUs are pinned to a pod"),
    "reserved-cpus-nonexistent": ("warning", "Reserved CPUs do not exist"),
    "reserved-cpus-unreported": ("warning", "koordlet has not passed on a node's reserved CPUs"),
    "shared-pool-short": ("warning", "Reserved CPUs leave running pods too few to share"),
    "node-fully-reserved": ("warning", "A node reservation leaves nothing to schedule"),
    "batch-oversold": ("warning", "Pods hold more batch or mid resources than the node offers"),
    "reserved-capacity-oversold": ("warning", "Pods have taken capacity that is reserved"),
    "reservation-idle": ("info", "A Reservation holds capacity that no pod uses"),
    "reservation-never-scheduled": ("warning", "A Reservation has not been scheduled"),
    "reservation-unusable": ("warning", "No pod can use a Reservation as it is written"),
    "reservation-expiry-overridden": ("warning", "A Reservation's ttl overrides its expires"),
    "quota-label-unknown": ("warning", "A pod's quota label names no quota"),
    "quota-invalid": ("warning", "A quota's bounds or parent are invalid"),
    "quota-min-oversold": ("warning", "Quotas guarantee more than there is"),
    "class-label-mistyped": ("warning", "A pod's QoS or priority class label is mistyped"),
    "be-pod-ordinary-resources": ("warning", "A BE pod asks for ordinary resources"),
    "wrong-scheduler": ("warning", "A pod that needs koord-scheduler names another scheduler"),
    "gang-undefined": ("warning", "A gang has no minimum, so it never starts"),
}
TITLES = {code: title for code, (_, title) in RULES.items()}


class Target(NamedTuple):
    """The object that a finding is about."""

    kind: str
    namespace: str
    name: str
    node: str = ""

    @classmethod
    def of(cls, found: KubeObject) -> "Target":
        return cls(type(found).__name__, found.namespace, found.name, found.node)

    @classmethod
    def of_node(cls, name: str) -> "Target":
        return cls("Node", "", name, name)


class Problem(NamedTuple):
    """One of several things that may be wrong with an object under the same code."""

    evidence: str
    advice: str
    command: str = ""


def finding(code: str, target: Target, evidence: str, advice: str, *commands: str) -> Finding:
    """The first line of `fix` is the advice, and each further line a command. Cluster text cannot start a line."""
    severity, title = RULES[code]
    return Finding(
        code=code,
        severity=severity,
        title=title,
        kind=target.kind,
        namespace=target.namespace,
        name=target.name,
        node=target.node,
        evidence=printable(evidence),
        fix="\n".join(map(printable, (advice, *filter(None, commands)))),
    )


def combined(code: str, target: Target, problems: list[Problem]) -> list[Finding]:
    """At most one finding, since a code and an object identify it."""
    if not problems:
        return []
    evidence, advice, commands = (dict.fromkeys(column) for column in zip(*problems, strict=True))
    return [finding(code, target, " ".join(evidence), " ".join(advice), *commands)]


def worst_first(findings: list[Finding]) -> list[Finding]:
    order = {code: position for position, code in enumerate(RULES)}
    return sorted(findings, key=lambda f: (-SEVERITIES.index(f.severity), order[f.code], f.kind, f.namespace, f.name))


def fix_parts(fix: str) -> tuple[str, list[str]]:
    """The advice, and the commands."""
    advice, *commands = fix.split("\n")
    return advice, commands
