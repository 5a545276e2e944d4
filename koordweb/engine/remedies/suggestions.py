"""What would help and is no change to an object. The engine cannot confirm these."""

from collections.abc import Iterator

from koordweb.engine.remedies.nearness import likely_nodes, refused_by, refused_only_by
from koordweb.engine.remedies.quotas import keys_to_add
from koordweb.engine.remedies.requests import SHORTAGES
from koordweb.engine.remedies.tolerations import marks_unfit_node, taints_of
from koordweb.engine.remedies.trial import Trial
from koordweb.engine.state.gangs import gang_named
from koordweb.engine.state.nodesets import NodeSet, node_set
from koordweb.kube import keys
from koordweb.kube.messages import Amount, Message, Reference
from koordweb.kube.selectors import untolerated

_FOR_REJECTIONS = (
    "network-missing",
    "network-short",
    "claim-missing",
    "claim-lost",
    "claim-deleted",
    "claim-of-other-pod",
    "claim-unbound",
    "volume-missing",
    "malformed-annotation",
    "invalid-device-request",
    "node-affinity-conflict",
    "named-node-missing",
    "no-matching-reservation",
    "reservation-invalid",
    "pre-allocation-unsupported",
    "no-pod-to-adopt",
    "resource-claim-missing",
    "device-class-missing",
)
_FOR_NODES = (
    "metric-expired",
    "no-cpu-topology",
    "no-numa-zones",
    "no-healthy-device",
    "devices-apart",
    "gpu-layout-unsupported",
    "numa-policy-conflict",
    "invalid-amplification",
    "too-many-pods",
    "host-port-taken",
    "repelled-by-pod",
    "pod-affinity",
    "disk-in-use",
    "claim-in-use",
    "too-many-volumes",
    "volume-node-affinity",
    "volume-zone",
    "no-volume-to-bind",
    "insufficient-storage",
    "sidecars-unsupported",
    "claims-unallocatable",
    "resource-claim-elsewhere",
)
"""Each of these causes has a suggestion under its own code."""
_UNBOUND = "suggestion.claim-unbound"
_FULL = SHORTAGES | {"too-many-pods", "load-over-threshold", "host-port-taken", "pod-anti-affinity", "no-such-device"}


def suggest(trial: Trial) -> list[Message]:
    shortage = trial.explanation.shortage
    root = trial.explanation.root_cause if trial.explanation.verdict == "blocked" else None
    if root and root.code != "gang-label-ignored":
        # Advice for the symptom would mislead.
        return [root.advice, *_for_gangs(trial), *(said for said in _for_rejections(trial) if said.code != _UNBOUND)]
    first = [root.advice] if root else []
    if shortage and shortage.kind == "scattered":
        first.append(Message("suggestion.gather-room", asked=Amount(shortage.resource, shortage.asked)))
    found = (*first, *_for_gangs(trial), *_for_rejections(trial), *_for_nodes(trial), *_new_node(trial))
    return list(dict.fromkeys(found))


def _for_gangs(trial: Trial) -> Iterator[Message]:
    for gang in (gang_named(trial.cluster, name) for name in (trial.gang.group if trial.gang else ())):
        named = gang.reference
        if gang.settings is None:
            yield Message("suggestion.create-pod-group", gang=named)
        elif (lacking := (minimum := gang.settings.minimum) - gang.present) > 0:
            yield Message(
                "suggestion.supply-members", gang=named, lacking=lacking, present=gang.present, minimum=minimum
            )


def _for_rejections(trial: Trial) -> Iterator[Message]:
    for rejection in (by.outcome for by in trial.cycle.rejections):
        if rejection.code in _FOR_REJECTIONS:
            yield Message(f"suggestion.{rejection.code}", reason=rejection.reason)
    if lacking := keys_to_add(trial):
        yield Message("suggestion.recreate-quotas", resources=lacking)


def _for_nodes(trial: Trial) -> Iterator[Message]:
    """For nodes on which nothing else stands in the way, and for the nearest one."""
    cycle = trial.cycle
    closest = node_set(likely_nodes(cycle, trial.cluster.everyone)[:1])
    for code in dict.fromkeys(by.outcome.code for by in cycle.refusals if by.outcome.code in _FOR_NODES):
        if nodes := refused_by(cycle, [code]) & (refused_only_by(cycle, [code]) | closest):
            nearest = likely_nodes(cycle, nodes)[0]
            objects = [found for o in trial.obstacles(nearest, [code]) for found in o.evidence.objects]
            node, who = Reference("Node", trial.ledger(nearest).name), objects or Message("suggestion.the-pod")
            yield Message(f"suggestion.{code}", nodes=_named(trial, nodes), node=node, objects=who)
    tainted = trial.cluster.groups(taints_of)
    for taint in filter(marks_unfit_node, untolerated(sorted(tainted, key=str), trial.pod.spec.tolerations)):
        only = tainted[taint] & refused_only_by(cycle, ["untolerated-taint"])
        if only and not taint.key.startswith("node-role."):
            yield Message("suggestion.repair-nodes", nodes=_named(trial, only), taint=taint.key)


def _new_node(trial: Trial) -> Iterator[Message]:
    cycle, spec = trial.cycle, trial.pod.spec
    is_confined = bool(cycle.rejections or cycle.narrowings or spec.resource_claims)
    is_unmatched = not cycle.state.selected
    full = refused_by(cycle, _FULL) & cycle.state.selected
    if is_confined or not (full or is_unmatched):
        return
    if reclaimed := [resource for resource in keys.RECLAIMED if cycle.state.requests.get(resource)]:
        yield Message("suggestion.reclaim-more", resources=reclaimed)
    size = [Amount(resource, amount) for resource, amount in cycle.state.requests.items() if amount > 0]
    labels = [f"{key}={value}" for key, value in spec.node_selector.items()]
    labels += [str(term) for term in spec.required_nodes.node_selector_terms[:1]] if spec.required_nodes else []
    code = f"suggestion.add-node{'s' * (trial.unplaced > 1)}{'-labelled' * bool(labels)}"
    yield Message(code, pods=trial.unplaced, size=size or Message("suggestion.one-pod"), labels=labels)


def _named(trial: Trial, nodes: NodeSet) -> list[Reference]:
    return [Reference("Node", ledger.name) for _, ledger in trial.cluster.each(nodes)]
