"""Remedies for manifests, aimed at what their authors wrote rather than at what admission made of it."""

from collections.abc import Iterator
from copy import deepcopy

import msgspec
from msgspec.structs import replace

from koordweb.engine.admission.defaults import Admission, open_host_ports
from koordweb.engine.admission.webhook import admitted_as
from koordweb.engine.admission.workloads import Workload
from koordweb.engine.explain.advice import Advice
from koordweb.engine.framework.cycle_state import Subject
from koordweb.engine.remedies import advise_all
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.engine.state.deadline import OutOfTime
from koordweb.engine.whatif.replicas import replicate
from koordweb.kube.changes import Change
from koordweb.kube.pods import Named, Pod


def advise_manifests(
    workloads: list[tuple[Workload, int]], cluster: ClusterState, out_of_time: OutOfTime
) -> Iterator[Advice]:
    """One for each workload, which comes with the number of its pods that are judged together."""
    written = [(workload, _as_written(workload, count)) for workload, count in workloads]
    authors = {
        (pod.namespace, pod.name): workload for workload, pods in written for pod in pods if isinstance(pod, Pod)
    }

    def admit(pod: Pod) -> Pod:
        if (workload := authors.get((pod.namespace, pod.name))) is None:
            return pod
        admission = admitted_as(workload, {"spec": {}} | msgspec.to_builtins(pod), cluster)
        stored = admission.pod()
        if admission.refusals:
            # A change that admission would refuse is no remedy.
            stored.spec.scheduling_gates = [Named("admission")]
        return stored

    advice = advise_all((subject for _, subjects in written for subject in subjects), cluster, out_of_time, admit)
    for _, subjects in written:
        own, *_others = [next(advice) for _ in subjects]
        yield replace(own, remedies=[replace(r, changes=_retargeted(r.changes, authors)) for r in own.remedies])


def _as_written(workload: Workload, count: int) -> list[Subject]:
    if workload.kind == "Reservation":
        return [workload.reservation()]
    # A slim pod keeps only host ports, so these have to be opened before it is made one.
    unadmitted = Admission(deepcopy(workload.written))
    open_host_ports(unadmitted)
    return list(replicate(workload, unadmitted.pod(), count))


def _retargeted(changes: list[Change], authors: dict[tuple[str, str], Workload]) -> list[Change]:
    """A change to a workload's pods is one change to its template."""
    aimed: list[Change] = []
    for change in changes:
        workload = authors.get((change.namespace, change.name)) if change.kind == "Pod" else None
        if workload and workload.kind != "Pod":
            patch = [operation | {"path": "/spec/template" + operation["path"]} for operation in change.patch]
            change = Change(workload.kind, workload.namespace, workload.name, patch)
        if change not in aimed:
            aimed.append(change)
    return aimed
