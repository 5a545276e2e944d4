"""An upgrade's effect on pods that run: those that the other release would refuse if they were made again."""

from collections import Counter
from collections.abc import Iterator

import msgspec
from msgspec.structs import replace

from koordweb.engine.admission.pods import admitted_as
from koordweb.engine.admission.record import Admission
from koordweb.engine.admission.workloads import Workload
from koordweb.engine.explain.blocking import cycle_state
from koordweb.engine.explain.pending import explain
from koordweb.engine.scheduling.cycle import Cycle, Effort, run_cycle
from koordweb.engine.state.cluster_state import NODES_AT_A_TIME, ClusterState, unbound
from koordweb.engine.state.deadline import OutOfTime, TimeIsUp
from koordweb.engine.whatif.answers import Recreated
from koordweb.engine.whatif.vouching import Vouching
from koordweb.kube.messages import Message
from koordweb.kube.pods import Pod


def refused_if_recreated(before: ClusterState, after: ClusterState, out_of_time: OutOfTime) -> list[Recreated]:
    """The states differ only in their release. One pod speaks for those of its controller that are like it."""
    speakers, vouching, refused = list(_speakers(before, out_of_time)), Vouching(after), dict[int, Recreated]()
    outlines = [vouching.outline(pod) for pod, _ in speakers]
    for done, at in enumerate(sorted(range(len(speakers)), key=lambda at: outlines[at].sizes, reverse=True)):
        if vouching.covers(outlines[at]):
            continue
        if out_of_time():
            raise TimeIsUp(done * before.size // len(speakers), before.size)
        pod, count = speakers[at]
        if not (admission := _admitted(pod, after)).refusals:
            cycle = _cycle(_again(pod, admission), after)
            # Most fit even beside themselves, which spares rebuilding their node.
            if cycle is None or cycle.passed:
                vouching.note(outlines[at], admission.pod(), cycle)
                continue
        if (reason := _refusal(pod, admission, after)) and not _refusal(pod, _admitted(pod, before), before):
            refused[at] = Recreated(pod.namespace, pod.name, pod.node, count, reason)
    return [refused[at] for at in sorted(refused)]


def _speakers(cluster: ClusterState, out_of_time: OutOfTime) -> Iterator[tuple[Pod, int]]:
    """The first pod of each template, with how many there are. No other is fetched."""
    ledgers, seen = cluster.ledgers, {""}
    alike = Counter([info.template for ledger in ledgers for info in ledger.pods])
    for done in range(0, len(ledgers), NODES_AT_A_TIME):
        if done and out_of_time():
            raise TimeIsUp(done, len(ledgers))
        homes, templates = {}, {}
        for ledger in ledgers[done : done + NODES_AT_A_TIME]:
            for info in ledger.pods:
                if info.template not in seen:
                    seen.add(info.template)
                    homes[name := (info.namespace, info.name)], templates[name] = ledger.name, info.template
        found = cluster.bound_pods(homes) if homes else {}
        for name, template in templates.items():
            # The objects may be newer than the ledgers, so one that has gone leaves the word to a fellow.
            if pod := found.get(name) or _fellow(template, cluster):
                yield pod, alike[template]


def _fellow(template: str, cluster: ClusterState) -> Pod | None:
    homes = {(p.namespace, p.name): node.name for node in cluster.ledgers for p in node.pods if p.template == template}
    found = cluster.bound_pods(homes)
    return next((found[name] for name in homes if name in found), None)


def _admitted(pod: Pod, cluster: ClusterState) -> Admission:
    written = {"spec": {}} | msgspec.to_builtins(unbound(pod))
    return admitted_as(Workload("", "Pod", pod.namespace, pod.name, pod.name, written), written, cluster)


def _again(pod: Pod, admission: Admission) -> Pod:
    return replace(admission.pod(), metadata=unbound(pod).metadata)


def _refusal(pod: Pod, admission: Admission, cluster: ClusterState) -> Message | None:
    if admission.refusals:
        return admission.refusals[0]
    if _passes(again := _again(pod, admission), cluster):
        return None
    without = cluster.fork()
    without.delete(pod)
    without.apply(again)
    if _passes(again, without):
        return None
    why = explain(again, without, rows=0)
    return why.headline if why.verdict == "blocked" else None


def _cycle(pod: Pod, cluster: ClusterState) -> Cycle | None:
    state = cycle_state(pod, cluster)
    return run_cycle(state, skip=["Coscheduling"], effort=Effort.HURRIED) if state else None


def _passes(pod: Pod, cluster: ClusterState) -> bool:
    return (cycle := _cycle(pod, cluster)) is None or bool(cycle.passed)
