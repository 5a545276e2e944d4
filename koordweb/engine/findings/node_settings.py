"""A Node's annotations and labels that Koordinator passes over, or trips over."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from koordweb.engine.findings import commands, ignored
from koordweb.engine.findings.catalogue import Problem, Target, finding, problem
from koordweb.engine.ledger import cpus, zones
from koordweb.engine.ledger.colocation.normalization import GO_BOOLEANS
from koordweb.engine.ledger.colocation.strategy import RATIO, RATIO_LABELS, Schema
from koordweb.engine.ledger.load.thresholds import NodeThresholds
from koordweb.engine.reports.findings import Finding
from koordweb.engine.reports.nodes import NodeAccount
from koordweb.kube import annotations, cpulist, keys
from koordweb.kube.annotations import NodeReservation, SystemQos, ThirdPartyAllocations
from koordweb.kube.messages import Message
from koordweb.kube.nodes import Node
from koordweb.kube.quantity import NANO, exact
from koordweb.kube.spelling import meant, with_guess

_EXAMPLES = {
    keys.NODE_RESERVATION: '{"resources":{"memory":"4Gi"},"reservedCPUs":"0-1","applyPolicy":"Default"}',
    keys.SYSTEM_QOS: '{"cpuset":"0-1","cpusetExclusive":true}',
    keys.COLOCATION_STRATEGY: '{"cpuReclaimThresholdPercent":60}',
    keys.USAGE_THRESHOLDS: '{"usageThresholds":{"cpu":65,"memory":95}}',
    keys.THIRD_PARTY_ALLOCATIONS: '{"allocations":[{"name":"yarn","priority":"koord-batch","resources":{}}]}',
}
_RATIO_LABELS = tuple(keys.NODE + label for label in RATIO_LABELS)
_LABELS = (keys.CPU_BIND_POLICY, keys.NUMA_TOPOLOGY_POLICY, keys.NORMALIZATION_ENABLED, *_RATIO_LABELS)
_BIND_POLICIES = ("FullPCPUsOnly", cpus.SPREAD, "None")
_NUMA_POLICIES = (zones.BEST_EFFORT, zones.RESTRICTED_ZONES, zones.SINGLE_ZONE)
_APPLY_POLICIES = (annotations.DEFAULT_POLICY, annotations.RESERVED_CPUS_ONLY)
_LIST_ADVICE = Message("finding.write-cpu-list")


def check(account: NodeAccount) -> Iterator[Finding]:
    node, target = account.source.node, Target.of(account.source.node)
    problems = [
        *_documents(account),
        *_reservation(node, target),
        *_system_qos(node, target),
        *_labels(node, target),
        *ignored.misnamed(target, node.metadata, _LABELS, tuple(_EXAMPLES)),
    ]
    yield from finding("annotation-ignored", target, *problems)
    yield from finding("node-setting-invalid", target, *_harmful(account, target))
    text = node.metadata.annotations.get(keys.SYSTEM_QOS)
    if text is not None and (why := ignored.fault(text, SystemQos)):
        advice = Message("finding.rewrite-it", example=_EXAMPLES[keys.SYSTEM_QOS])
        command = commands.on("annotate", target, f"{keys.SYSTEM_QOS}-")
        yield from finding(
            "system-qos-malformed", target, problem("system-qos-malformed", command, advice, text=text, why=why)
        )


def _documents(account: NodeAccount) -> Iterator[Problem]:
    written = account.source.node.metadata.annotations
    structs: dict[str, Any] = {
        keys.NODE_RESERVATION: NodeReservation,
        keys.SYSTEM_QOS: SystemQos,
        keys.COLOCATION_STRATEGY: Schema.of(account.installation.manager.release).strategy,
        keys.USAGE_THRESHOLDS: NodeThresholds,
        keys.THIRD_PARTY_ALLOCATIONS: ThirdPartyAllocations,
    }
    for key, struct in structs.items():
        if key not in written:
            continue
        if key != keys.SYSTEM_QOS:
            yield from ignored.malformed(written, key, struct, _EXAMPLES[key])
        yield from ignored.dropped_fields(written, key, struct, _EXAMPLES[key])


def _reservation(node: Node, target: Target) -> Iterator[Problem]:
    key, written = keys.NODE_RESERVATION, annotations.node_reservation(node.metadata.annotations)
    tidy = _tidied(written.reserved_cpus)
    policy = written.apply_policy
    guess = meant(policy, _APPLY_POLICIES) if policy else ""
    mended = msgspec.structs.replace(written, reserved_cpus=tidy or written.reserved_cpus, apply_policy=guess or policy)
    command = commands.rewrite(target, key, mended) if mended != written else ""

    if faults := list(_list_faults(key, "reservedCPUs", written.reserved_cpus, command)):
        yield from faults
    elif written.reserved_cpus and (cpu := exact(written.resources).get(keys.CPU)):
        count = len(cpulist.parse(written.reserved_cpus))
        if cpu != count * NANO:
            yield problem("cpu-replaced", cpu=str(written.resources[keys.CPU]), count=count)
    if policy and policy not in _APPLY_POLICIES:
        yield problem("apply-policy", command, policy=policy)
    offered = (keys.CPU, keys.MEMORY, *node.status.capacity)
    # One annotation may serve a pool in which only some nodes have a device.
    if strange := [r for r in written.resources if r not in offered and ("/" not in r or meant(r, offered))]:
        yield problem("absent-resource", resources=[with_guess(resource, offered) for resource in strange])


def _system_qos(node: Node, target: Target) -> Iterator[Problem]:
    written = annotations.system_qos(node.metadata.annotations)
    if written.cpuset:
        mended = msgspec.structs.replace(written, cpuset=_tidied(written.cpuset))
        command = commands.rewrite(target, keys.SYSTEM_QOS, mended) if mended.cpuset else ""
        yield from _list_faults(keys.SYSTEM_QOS, "cpuset", written.cpuset, command)


def _list_faults(key: str, field: str, text: str, command: str) -> Iterator[Problem]:
    try:
        cpulist.parse(text)
    except ValueError as error:
        yield problem(
            "unparsed-cpuset" if key == keys.SYSTEM_QOS else "unparsed-reserved-cpus",
            command,
            _LIST_ADVICE,
            text=text,
            why=str(error),
        )
        return
    if backwards := [item for item in text.split(",") if item and not cpulist.parse(item)]:
        yield problem("reversed-range", command, _LIST_ADVICE, key=key, field=field, ranges=backwards)


def _tidied(text: str) -> str:
    """The list without stray spaces, commas and reversed ranges. Empty if that does not mend it."""
    items = (re.split(r"\s*-\s*", item.strip()) for item in text.split(",") if item.strip())
    ascending = ("-".join(sorted(ends, key=lambda end: (len(end), end))) for ends in items)
    return cpulist.render(cpulist.parse_or_empty(",".join(ascending)))


def _labels(node: Node, target: Target) -> Iterator[Problem]:
    labels = node.metadata.labels
    if (policy := labels.get(keys.CPU_BIND_POLICY)) and policy not in _BIND_POLICIES:
        guess = "FullPCPUsOnly" if policy == cpus.FULL_CORES else meant(policy, _BIND_POLICIES)
        yield problem("node-bind-policy", guess and commands.label(target, keys.CPU_BIND_POLICY, guess), policy=policy)
    for key in _RATIO_LABELS:
        if key in labels and not RATIO.fullmatch(labels[key]):
            yield problem("no-ratio", key=key, text=labels[key])
    if (switch := labels.get(keys.NORMALIZATION_ENABLED)) is not None and switch not in GO_BOOLEANS:
        yield problem("normalization-switch", key=keys.NORMALIZATION_ENABLED, text=switch)


def _harmful(account: NodeAccount, target: Target) -> Iterator[Problem]:
    metadata, key = account.source.node.metadata, keys.NUMA_TOPOLOGY_POLICY
    if (policy := metadata.labels.get(key)) and policy not in _NUMA_POLICIES:
        guess = meant(policy, _NUMA_POLICIES)
        command = commands.label(target, key, guess) if guess else commands.on("label", target, f"{key}-")
        yield problem("numa-policy", command, key=key, policy=policy)
    if account.ledger.cpu_ratio is None:
        key = keys.AMPLIFICATION_RATIO
        yield problem(
            "amplification", commands.on("annotate", target, f"{key}-"), key=key, text=metadata.annotations[key]
        )
