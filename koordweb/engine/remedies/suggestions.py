"""What would help and is no change to an object, in words. The engine cannot confirm these."""

from collections.abc import Iterator

from koordweb.engine.remedies.nearness import likely_nodes, refused_by, refused_only_by
from koordweb.engine.remedies.quotas import keys_to_add
from koordweb.engine.remedies.requests import SHORTAGES
from koordweb.engine.remedies.steps import counted, listed, some_of
from koordweb.engine.remedies.tolerations import marks_unfit_node, taints_of
from koordweb.engine.remedies.trial import Trial
from koordweb.engine.state.gangs import gang_named
from koordweb.engine.state.nodesets import NodeSet, node_set
from koordweb.kube import keys
from koordweb.kube.selectors import untolerated
from koordweb.kube.units import humanize

_FOR_REJECTIONS = {
    "claim-missing": "Create the claim that it mounts ({reason}).",
    "claim-lost": "Restore the volume, or recreate the claim ({reason}).",
    "claim-deleted": "Wait until the claim is gone, and create it again ({reason}).",
    "claim-of-other-pod": "Delete the claim that an earlier pod left behind ({reason}).",
    "claim-unbound": "Provide a volume for its unbound claim, or find out why the provisioner has made none.",
    "volume-missing": "Restore the volume that its claim is bound to ({reason}).",
    "malformed-annotation": "Correct the annotation: {reason}.",
    "invalid-device-request": "Ask for at most 100 of one device, or for a multiple of 100 ({reason}).",
    "node-affinity-conflict": "Rewrite its node affinity, in which each term names different nodes at once.",
    "named-node-missing": "Name a node that exists ({reason}).",
    "no-matching-reservation": "Create a Reservation whose owners include it, and that meets its reservation affinity.",
    "reservation-invalid": "Give the Reservation at least one owner.",
    "pre-allocation-unsupported": "Pre-allocate only with allocatePolicy Restricted, and in a mode that is enabled.",
    "no-pod-to-adopt": "Start a pod that the Reservation's owners select, for it to adopt.",
}
_FOR_NODES = {
    "metric-expired": "Restart koordlet on {nodes}, where the NodeMetric has expired.",
    "no-cpu-topology": "Check koordlet on {nodes}, where no valid CPU topology is reported.",
    "no-numa-zones": "Check koordlet on {nodes}, where no NUMA zones are reported.",
    "no-healthy-device": "Repair the GPUs of {nodes}, where none is healthy.",
    "invalid-amplification": "Correct the malformed amplification ratio of {nodes}.",
    "too-many-pods": "Move a pod off {nodes}, or raise kubelet's maxPods there.",
    "host-port-taken": "Use another host port, or move {objects} off {node}.",
    "repelled-by-pod": "Move {objects}, whose anti-affinity keeps it off {node}.",
    "pod-affinity": "Start a pod that its required affinity selects, on or near {node}.",
    "disk-in-use": "Stop the pod that has its disk mounted on {node}.",
    "claim-in-use": "Stop the pod that uses its ReadWriteOncePod claim.",
    "too-many-volumes": "Move a pod with volumes off {nodes}, where no more can be attached.",
    "volume-node-affinity": "Move its data to a volume that {node} can reach, or make room where the volume is.",
    "volume-zone": "Move its data to a volume in the zone of {node}, or make room in the volume's zone.",
    "no-volume-to-bind": "Create a volume for its claim that {node} can reach.",
    "insufficient-storage": "Add storage that {node} can reach.",
    "sidecars-unsupported": "Turn its sidecar into an ordinary container, which this scheduler accepts.",
}
_FULL = SHORTAGES | {"too-many-pods", "load-over-threshold", "host-port-taken", "pod-anti-affinity", "no-such-device"}


def suggest(trial: Trial) -> list[str]:
    return list(dict.fromkeys((*_for_gangs(trial), *_for_rejections(trial), *_for_nodes(trial), *_new_node(trial))))


def _for_gangs(trial: Trial) -> Iterator[str]:
    for gang in (gang_named(trial.cluster, name) for name in (trial.gang.group if trial.gang else ())):
        if gang.settings is None:
            yield f"Create a PodGroup for gang {gang.name}, or give its members a valid min-available."
        elif (lacking := gang.settings.minimum - gang.present) > 0:
            has = f"which has {gang.present} of the {gang.settings.minimum} that it needs"
            yield f"Supply {counted(lacking, 'more member')} of gang {gang.name}, {has}."


def _for_rejections(trial: Trial) -> Iterator[str]:
    for rejection in (by.outcome for by in trial.cycle.rejections):
        if rejection.code in _FOR_REJECTIONS:
            yield _FOR_REJECTIONS[rejection.code].format(reason=rejection.reason)
    if lacking := keys_to_add(trial):
        yield (
            f"Recreate its tree of quotas with {listed(lacking)} in every max. This release gives it none of a "
            "resource that only other quotas name, and the quota webhook lets no quota of a tree gain a key."
        )


def _for_nodes(trial: Trial) -> Iterator[str]:
    """For nodes on which nothing else stands in the way, and for the nearest one."""
    cycle = trial.cycle
    closest = node_set(likely_nodes(cycle, trial.cluster.everyone)[:1])
    for code in dict.fromkeys(by.outcome.code for by in cycle.refusals if by.outcome.code in _FOR_NODES):
        if nodes := refused_by(cycle, [code]) & (refused_only_by(cycle, [code]) | closest):
            nearest = likely_nodes(cycle, nodes)[0]
            objects = [found.name for o in trial.obstacles(nearest, [code]) for found in o.evidence.objects]
            yield _FOR_NODES[code].format(
                nodes=_named(trial, nodes), node=trial.ledger(nearest).name, objects=some_of(objects or ["the pod"])
            )
    tainted = trial.cluster.groups(taints_of)
    for taint in filter(marks_unfit_node, untolerated(sorted(tainted, key=str), trial.pod.spec.tolerations)):
        only = tainted[taint] & refused_only_by(cycle, ["untolerated-taint"])
        if only and not taint.key.startswith("node-role."):
            yield f"Bring {_named(trial, only)} back into service, where {taint.key} is the taint in its way."


def _new_node(trial: Trial) -> Iterator[str]:
    cycle, spec = trial.cycle, trial.pod.spec
    is_confined = bool(cycle.rejections or cycle.narrowings)
    is_unmatched = not cycle.state.selected
    full = refused_by(cycle, _FULL) & cycle.state.selected
    if is_confined or not (full or is_unmatched):
        return
    if reclaimed := [resource for resource in keys.RECLAIMED if cycle.state.requests.get(resource)]:
        yield (
            f"Make more {listed(reclaimed)} available: koord-manager publishes what other pods leave unused, "
            "where colocation is enabled and the NodeMetric is fresh."
        )
    size = [f"{humanize(r, amount)} of {r}" for r, amount in cycle.state.requests.items() if amount > 0]
    labels = [f"{key}={value}" for key, value in spec.node_selector.items()]
    labels += [str(term) for term in spec.required_nodes.node_selector_terms[:1]] if spec.required_nodes else []
    opening = f"Add nodes with room for {trial.unplaced} more pods, each of" if trial.unplaced > 1 else ""
    text = f"{opening or 'Add a node with room for'} {listed(size or ['one pod'])}"
    yield f"{text}, labelled {listed(labels)}." if labels else f"{text}."


def _named(trial: Trial, nodes: NodeSet) -> str:
    return some_of([ledger.name for _, ledger in trial.cluster.each(nodes)])
