"""A Node's annotations and labels that Koordinator passes over, or trips over."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from koordweb.engine.findings import commands, ignored
from koordweb.engine.findings.catalogue import Problem, Target, combined, finding
from koordweb.engine.ledger import cpus, zones
from koordweb.engine.ledger.colocation.normalization import GO_BOOLEANS
from koordweb.engine.ledger.colocation.strategy import RATIO, RATIO_LABELS, Schema
from koordweb.engine.ledger.load.thresholds import NodeThresholds
from koordweb.engine.reports.findings import Finding
from koordweb.engine.reports.nodes import NodeAccount
from koordweb.kube import annotations, cpulist, keys
from koordweb.kube.annotations import NodeReservation, SystemQos, ThirdPartyAllocations
from koordweb.kube.nodes import Node
from koordweb.kube.phrases import listed, quoted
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
_LIST_ADVICE = "Write the list like 0-3,8: ranges from low to high, and no spaces."


def check(account: NodeAccount) -> Iterator[Finding]:
    node, target = account.source.node, Target.of(account.source.node)
    problems = [
        *_documents(account),
        *_reservation(node, target),
        *_system_qos(node, target),
        *_labels(node, target),
        *ignored.misnamed(target, node.metadata, _LABELS, tuple(_EXAMPLES)),
    ]
    yield from combined("annotation-ignored", target, problems)
    yield from combined("node-setting-invalid", target, list(_harmful(account, target)))
    text = node.metadata.annotations.get(keys.SYSTEM_QOS)
    if text is not None and (why := ignored.fault(text, SystemQos)):
        yield finding(
            "system-qos-malformed",
            target,
            f"{keys.SYSTEM_QOS} is {quoted(text)}: {why}. No CPU is set aside, and koordlet abandons every report of "
            "this node's topology, so the scheduler's view of its CPUs is frozen.",
            f"Rewrite it in the form {_EXAMPLES[keys.SYSTEM_QOS]}, or remove it.",
            commands.on("annotate", target, f"{keys.SYSTEM_QOS}-"),
        )


def _documents(account: NodeAccount) -> Iterator[Problem]:
    written = account.source.node.metadata.annotations
    shapes: dict[str, Any] = {
        keys.NODE_RESERVATION: NodeReservation,
        keys.SYSTEM_QOS: SystemQos,
        keys.COLOCATION_STRATEGY: Schema.of(account.installation.manager.release).strategy,
        keys.USAGE_THRESHOLDS: NodeThresholds,
        keys.THIRD_PARTY_ALLOCATIONS: ThirdPartyAllocations,
    }
    for key, shape in shapes.items():
        if key not in written:
            continue
        if key != keys.SYSTEM_QOS:
            yield from ignored.malformed(written, key, shape, _EXAMPLES[key])
        yield from ignored.dropped_fields(written, key, shape, _EXAMPLES[key])


def _reservation(node: Node, target: Target) -> Iterator[Problem]:
    key, written = keys.NODE_RESERVATION, annotations.node_reservation(node.metadata.annotations)
    tidy = _tidied(written.reserved_cpus)
    policy = written.apply_policy
    guess = meant(policy, _APPLY_POLICIES) if policy else ""
    mended = msgspec.structs.replace(written, reserved_cpus=tidy or written.reserved_cpus, apply_policy=guess or policy)
    command = commands.annotate(target, key, msgspec.json.encode(mended).decode()) if mended != written else ""

    if why := _list_fault(written.reserved_cpus, "nothing is reserved, not even memory"):
        yield Problem(f"In {key}, reservedCPUs {why}.", _LIST_ADVICE, command)
    elif written.reserved_cpus and (cpu := exact(written.resources).get(keys.CPU)):
        count = len(cpulist.parse(written.reserved_cpus))
        if cpu != count * NANO:
            evidence = f"In {key}, cpu {written.resources[keys.CPU]} is replaced by the size of reservedCPUs, {count}."
            yield Problem(evidence, "Give either an amount of cpu or a list of CPUs.")
    if policy and policy not in _APPLY_POLICIES:
        evidence = f"In {key}, applyPolicy {quoted(policy)} is no policy, so nothing is taken off allocatable."
        yield Problem(evidence, "Write applyPolicy as Default or ReservedCPUsOnly.", command)
    offered = (keys.CPU, keys.MEMORY, *node.status.capacity)
    # One annotation may serve a pool in which only some nodes have a device.
    if strange := [r for r in written.resources if r not in offered and ("/" not in r or meant(r, offered))]:
        evidence = f"{key} reserves {listed(with_guess(r, offered) for r in strange)}, which the node does not have."
        yield Problem(evidence, "Name resources exactly as the node's capacity does.")


def _system_qos(node: Node, target: Target) -> Iterator[Problem]:
    written = annotations.system_qos(node.metadata.annotations)
    if why := _list_fault(written.cpuset, "no CPU is set aside"):
        mended = msgspec.structs.replace(written, cpuset=_tidied(written.cpuset))
        command = commands.annotate(target, keys.SYSTEM_QOS, msgspec.json.encode(mended).decode())
        advice = _LIST_ADVICE
        yield Problem(f"In {keys.SYSTEM_QOS}, cpuset {why}.", advice, command if mended.cpuset else "")


def _list_fault(text: str, outcome: str) -> str:
    try:
        cpulist.parse(text)
    except ValueError as error:
        return f"is {quoted(text)}, where {error}, so {outcome}"
    backwards = [item for item in text.split(",") if item and not cpulist.parse(item)]
    return f"has the reversed range {listed(backwards)}, which names no CPU" if backwards else ""


def _tidied(text: str) -> str:
    """The list without stray spaces, commas and reversed ranges. Empty if that does not mend it."""
    items = (re.split(r"\s*-\s*", item.strip()) for item in text.split(",") if item.strip())
    ascending = ("-".join(sorted(ends, key=lambda end: (len(end), end))) for ends in items)
    return cpulist.render(cpulist.parse_or_empty(",".join(ascending)))


def _labels(node: Node, target: Target) -> Iterator[Problem]:
    labels = node.metadata.labels
    if (policy := labels.get(keys.CPU_BIND_POLICY)) and policy not in _BIND_POLICIES:
        guess = "FullPCPUsOnly" if policy == cpus.FULL_CORES else meant(policy, _BIND_POLICIES)
        yield Problem(
            f"The label {keys.CPU_BIND_POLICY} is {quoted(policy)}, which is no policy for a node.",
            f"Set it to FullPCPUsOnly or {cpus.SPREAD}.",
            guess and commands.label(target, keys.CPU_BIND_POLICY, guess),
        )
    for key in _RATIO_LABELS:
        if key in labels and not RATIO.fullmatch(labels[key]):
            yield Problem(f"The label {key} is {quoted(labels[key])}, which is no ratio.", "Write a ratio like 0.65.")
    if (switch := labels.get(keys.NORMALIZATION_ENABLED)) is not None and switch not in GO_BOOLEANS:
        evidence = f"The label {keys.NORMALIZATION_ENABLED} is {quoted(switch)}, so batch CPU is not normalized."
        yield Problem(evidence, "Set it to true or false.")


def _harmful(account: NodeAccount, target: Target) -> Iterator[Problem]:
    metadata, key = account.source.node.metadata, keys.NUMA_TOPOLOGY_POLICY
    if (policy := metadata.labels.get(key)) and policy not in _NUMA_POLICIES:
        guess = meant(policy, _NUMA_POLICIES)
        yield Problem(
            f"The label {key} is {quoted(policy)}. That is not read as no policy, and can crash koord-scheduler.",
            f"Remove the label, or set it to one of {', '.join(_NUMA_POLICIES)}.",
            commands.label(target, key, guess) if guess else commands.on("label", target, f"{key}-"),
        )
    if account.ledger.cpu_ratio is None:
        key = keys.AMPLIFICATION_RATIO
        yield Problem(
            f"{key} is {quoted(metadata.annotations[key])}, which is malformed, so every pod that asks for cpu is "
            "refused here.",
            "Remove the annotation. koord-manager writes it again if its configuration calls for one.",
            commands.on("annotate", target, f"{key}-"),
        )
