"""Pods with a `nodeName`. No scheduler sees them: that node's kubelet runs each, or fails it for good."""

from collections.abc import Iterator

from msgspec.structs import replace

from koordweb.engine.admission.validation import is_extended
from koordweb.engine.config.profiles import Profile
from koordweb.engine.config.releases import NEWEST, parse_version, upstream
from koordweb.engine.explain import headlines
from koordweb.engine.explain.explanations import Blocker, Cause, Explanation, NodeVerdict
from koordweb.engine.framework.cycle_state import CycleState
from koordweb.engine.framework.outcomes import Refusal
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.plugins import PLUGINS
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.kube.messages import Message, Reference, verbatim
from koordweb.kube.pods import Pod
from koordweb.kube.selectors import untolerated

_KUBELET = "kubelet"
_CRITICAL = 2_000_000_000


def start(pods: list[Pod], cluster: ClusterState) -> list[Explanation]:
    """One for each pod, up to the first that does not surely run. Those that may run are bound in `cluster`."""
    judged = []
    for pod in pods:
        judged.append(_start(pod, cluster))
        if judged[-1].verdict != "fits":
            break
    return judged


def _start(pod: Pod, cluster: ClusterState) -> Explanation:
    node = Reference("Node", pod.node)
    base = Explanation(
        kind="Pod",
        namespace=pod.namespace,
        name=pod.name,
        scheduler=_KUBELET,
        verdict="blocked",
        headline=Message("admission.no-node", node=pod.node),
        cause="named-node-missing",
        total_nodes=cluster.size,
        fitting_nodes=0,
    )
    state = _state(pod, cluster)
    doubts = [gap.text for gap in state.gaps("Node", "Pod") if gap.nodes & state.scope or not state.scope]
    blockers = list(_blockers(state, cluster.ledger(pod.node))) if state.scope else []
    if blockers and (pod.spec.priority or 0) >= _CRITICAL and all(b.plugin == "NodeResourcesFit" for b in blockers):
        doubts.append(Message("admission.kubelet-may-evict"))
    if state.scope and not blockers:
        cluster.assume(pod, pod.node)
        if pod.spec.resource_claims or any(volume.claim_name(pod.name) for volume in pod.spec.volumes):
            doubts.append(Message("admission.claims-bypassed"))
    if doubts:
        headline = headlines.unknown(doubts)
        return replace(
            base, verdict="unknown", headline=headline, cause="unchecked", fitting_nodes=None, unchecked=doubts
        )
    if blockers:
        first, reasons = blockers[0], [blocker.reason for blocker in blockers]
        return replace(
            base,
            headline=Message("admission.kubelet-refuses", node=node, reasons=reasons),
            cause=first.code,
            causes=[Cause(blocker.code, blocker.plugin, blocker.reason, 1) for blocker in blockers],
            nodes=[NodeVerdict(pod.node, False, first.plugin, first.stage, [], blockers, [])],
        )
    if not state.scope:
        return base
    return replace(
        base,
        verdict="fits",
        headline=Message("admission.kubelet-admits", node=node),
        cause=None,
        fitting_nodes=1,
        nodes=[NodeVerdict(pod.node, True, None, None, [], [], [])],
    )


def _state(pod: Pod, cluster: ClusterState) -> CycleState:
    """A kubelet counts as the stock scheduler of its version does, and so sees nothing that Koordinator holds back."""
    scope = cluster.named([pod.node])
    version = parse_version(cluster.ledger(pod.node).kubelet_version) if scope else None
    profile = Profile(_KUBELET, upstream(version) if version else NEWEST.upstream, is_koordinator=False)
    return CycleState(pod, cluster, profile, scope)


def _blockers(state: CycleState, ledger: Ledger) -> Iterator[Blocker]:
    for plugin in ("NodeResourcesFit", "NodePorts"):
        for found in (outcome for outcome in PLUGINS[plugin](state) if isinstance(outcome, Refusal)):
            # It overlooks an extended resource that its node does not advertise at all.
            is_overlooked = is_extended(found.resource) and found.resource not in ledger.published
            if found.nodes & state.scope and not is_overlooked:
                evidence = found.evidence_on(ledger)
                yield Blocker(plugin, "Kubelet", found.code, verbatim(found.reason), evidence.amounts, evidence.objects)
    if not state.selected & state.scope:
        yield Blocker("NodeAffinity", "Kubelet", "node-affinity", Message("admission.kubelet-affinity"))
    for taint in untolerated(ledger.taints, state.pod.spec.tolerations):
        if taint.effect == "NoExecute":
            reason = Message("admission.kubelet-taint", taint=str(taint))
            yield Blocker("TaintToleration", "Kubelet", "untolerated-taint", reason)
