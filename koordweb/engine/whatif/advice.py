"""Remedies for manifests, aimed at what their authors wrote rather than at what admission made of it."""

from collections.abc import Iterator
from copy import deepcopy
from functools import partial

import msgspec
from msgspec.structs import replace

from koordweb.engine.admission.defaults import open_host_ports
from koordweb.engine.admission.pods import admitted_as
from koordweb.engine.admission.record import Admission
from koordweb.engine.admission.workloads import Workload
from koordweb.engine.explain.advice import Advice
from koordweb.engine.framework.cycle_state import Subject, pod_of
from koordweb.engine.remedies import advise_all, advise_replicas
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.engine.state.deadline import OutOfTime
from koordweb.engine.whatif.replicas import replicate
from koordweb.kube.changes import Change
from koordweb.kube.pods import Named, Pod

_Authors = dict[tuple[str, str], Workload]
"""The workload of each pod, by its namespace and name."""


def advise_manifests(
    workloads: list[tuple[Workload, int]], cluster: ClusterState, out_of_time: OutOfTime, kept: frozenset[str]
) -> Iterator[Advice]:
    """One for each workload, which comes with the number of its pods that are judged together."""
    written = [(workload, _as_written(workload, count)) for workload, count in workloads]
    authors = {(pod.namespace, pod.name): own for own, pods in written for pod in pods if isinstance(pod, Pod)}
    subjects = (subject for _, own in written for subject in own)
    advice = advise_all(subjects, cluster, out_of_time, partial(_admitted, authors, cluster), kept)
    for _, own in written:
        first, *_others = [next(advice) for _ in own]
        yield _retargeted(first, authors)


def advise_for_all(
    workload: Workload, count: int, cluster: ClusterState, out_of_time: OutOfTime, kept: frozenset[str]
) -> Advice:
    """Remedies after which all of so many replicas fit."""
    pod, authors = pod_of(_as_written(workload, 1)[0]), {(workload.namespace, workload.name): workload}
    claims = {template.name for template in workload.claim_templates}

    def replicas(admitted: Pod) -> list[Pod]:
        volumes = [volume for volume in admitted.spec.volumes if volume.name not in claims]
        return replicate(workload, replace(admitted, spec=replace(admitted.spec, volumes=volumes)), count)

    return _retargeted(
        advise_replicas(pod, replicas, cluster, out_of_time, partial(_admitted, authors, cluster), kept), authors
    )


def _admitted(authors: _Authors, cluster: ClusterState, pod: Pod) -> Pod:
    if (workload := authors.get((pod.namespace, pod.name))) is None:
        return pod
    admission = admitted_as(workload, {"spec": {}} | msgspec.to_builtins(pod), cluster)
    stored = admission.pod()
    if admission.refusals:
        # A change that admission would refuse is no remedy.
        stored.spec.scheduling_gates = [Named("admission")]
    return stored


def _as_written(workload: Workload, count: int) -> list[Subject]:
    if workload.kind == "Reservation":
        return [workload.reservation()]
    # A slim pod keeps only host ports, so these have to be opened before it is made one.
    unadmitted = Admission(deepcopy(workload.written))
    open_host_ports(unadmitted)
    return list(replicate(workload, unadmitted.pod(), count))


def _retargeted(advice: Advice, authors: _Authors) -> Advice:
    """A change to a workload's pods is one change to its template. One that its operator makes up has no patch."""

    def aimed(changes: list[Change]) -> Iterator[Change]:
        for change in changes:
            workload = authors.get((change.namespace, change.name)) if change.kind == "Pod" else None
            if workload is None:
                yield change
            elif patch := workload.in_document(change.patch):
                yield Change(workload.kind, workload.namespace, workload.owner, patch)

    distinct = ({msgspec.json.encode(c): c for c in aimed(remedy.changes)} for remedy in advice.remedies)
    remedies = [replace(remedy, changes=[*own.values()]) for remedy, own in zip(advice.remedies, distinct, strict=True)]
    return replace(advice, remedies=remedies)
