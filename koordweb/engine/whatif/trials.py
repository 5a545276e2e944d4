"""Trying a manifest: each workload is admitted and then judged alone, as if it alone had just been created."""

from collections.abc import Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from koordweb.engine.admission.defaults import Admission
from koordweb.engine.admission.manifests import MOST_REPLICAS, Manifest
from koordweb.engine.admission.webhook import admitted_as
from koordweb.engine.admission.workloads import Workload
from koordweb.engine.explain import headlines
from koordweb.engine.explain.advice import Advice
from koordweb.engine.explain.explanations import Blocker, Cause, Explanation
from koordweb.engine.explain.pending import explain_all
from koordweb.engine.findings import pod_findings
from koordweb.engine.framework.cycle_state import Subject, pod_of
from koordweb.engine.ledger.pod_info import scheduler_requests
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.engine.state.deadline import OutOfTime
from koordweb.engine.state.nodesets import NodeSet
from koordweb.engine.whatif import replicas
from koordweb.engine.whatif.advice import advise_manifests
from koordweb.engine.whatif.answers import Replicas, Trial
from koordweb.kube.gangs import membership
from koordweb.kube.messages import Message
from koordweb.kube.meta import KubeObject
from koordweb.kube.pods import Pod
from koordweb.kube.storage import PersistentVolumeClaim, StorageClass

_REFUSED = "admission-refused"


@dataclass
class Admitted:
    workload: Workload
    admission: Admission
    subjects: list[Subject]
    wanted: int
    one_each: NodeSet | None = None

    @property
    def explained(self) -> list[Subject]:
        """A gang's verdict hangs on all of its members."""
        return self.subjects if membership(self.subjects[0].metadata) else self.subjects[:1]


def admit(manifest: Manifest, cluster: ClusterState) -> list[Admitted]:
    """The workloads. The objects that come along with them are added to `cluster`."""
    brought = [
        replicas.with_default_class(found, cluster) if isinstance(found, PersistentVolumeClaim) else found
        for found in manifest.companions
        if not isinstance(found, PersistentVolumeClaim)
        or not cluster.objects.get(type(found), found.name, found.namespace)
    ]
    cluster.apply(*brought)
    admitted = [_admit(workload, cluster) for workload in manifest.workloads]
    claims = [claim for a in admitted for claim in replicas.new_claims(a.workload, len(a.subjects), cluster)]
    for each in admitted:
        _await_provisioning(each, [*brought, *claims], cluster)
    cluster.apply(*claims)
    return admitted


def run_trials(
    admitted: list[Admitted], cluster: ClusterState, out_of_time: OutOfTime, in_full: int = 0
) -> Iterator[Trial]:
    """`in_full` numbers, from 1, a workload whose table is to have every node."""
    explanations = explain_all((subject for each in admitted for subject in each.explained), cluster)
    advice = advise_manifests([(each.workload, len(each.explained)) for each in admitted], cluster, out_of_time)
    for number, each in enumerate(admitted, 1):
        explanation, *_ = [next(explanations) for _ in each.explained]
        if number == in_full:
            everyone = [subject for other in admitted if other is not each for subject in other.explained]
            explanation = next(explain_all([*each.explained, *everyone], cluster, explanation.total_nodes))
        explanation = _after_admission(explanation.advised(next(advice)), each.admission)
        if pods := [subject for subject in each.subjects if isinstance(subject, Pod)]:
            count = replicas.count_fitting(pods, each.wanted, explanation, cluster, each.one_each, out_of_time)
        else:
            count = Replicas(1, {"fits": 1, "blocked": 0}.get(explanation.verdict))
        requests = scheduler_requests(pod_of(each.subjects[0]), cluster.installation.scheduler.release.upstream)
        work = each.workload
        warnings = [*work.warnings, *(found.evidence for pod in pods[:1] for found in pod_findings(pod, cluster))]
        rewrites = each.admission.rewrites
        yield Trial(work.kind, work.namespace, work.name, rewrites, requests, count, explanation, warnings)


def _admit(workload: Workload, cluster: ClusterState) -> Admitted:
    if workload.kind == "Reservation":
        reservation, admission = workload.reservation(), Admission(workload.written)
        if any(
            c.resources.limits.keys() - c.resources.requests.keys() for c in reservation.spec.template.spec.containers
        ):
            admission.assumptions.append(Message("whatif.reservation-without-defaults"))
        return Admitted(workload, admission, [reservation], 1)
    admission = admitted_as(workload, workload.written, cluster)
    pod = admission.pod()
    one_each = replicas.daemon_nodes(pod, cluster) if workload.kind == "DaemonSet" else None
    wanted = workload.replicas if one_each is None else one_each.bit_count()
    pods = replicas.replicate(workload, pod, max(1, min(wanted, MOST_REPLICAS)))
    return Admitted(workload, admission, list(pods), wanted, one_each)


def _await_provisioning(admitted: Admitted, new: list[KubeObject], cluster: ClusterState) -> None:
    """A new claim that binds at once would block the pod only until its volume is made, wherever that may be."""
    unplaced = {
        claim.name
        for claim in new
        if isinstance(claim, PersistentVolumeClaim) and claim.namespace == admitted.workload.namespace
        if (found := cluster.objects.get(StorageClass, claim.spec.storage_class_name or ""))
        and found.volume_binding_mode != "WaitForFirstConsumer"
    }
    for pod in admitted.subjects if unplaced else ():
        if isinstance(pod, Pod):
            kept = [
                v
                for v in pod.spec.volumes
                if not (v.persistent_volume_claim and v.persistent_volume_claim.claim_name in unplaced)
            ]
            if kept != pod.spec.volumes and pod is admitted.subjects[0]:
                admitted.admission.unchecked.append(Message("whatif.volumes-not-placed"))
            pod.spec.volumes = kept


def _after_admission(explanation: Explanation, admission: Admission) -> Explanation:
    explanation = replace(explanation, assumptions=[*explanation.assumptions, *admission.assumptions])
    if admission.refusals or admission.unchecked:
        explanation = explanation.advised(Advice())
    if admission.refusals and not admission.unchecked:
        blockers = [Blocker("Admission", "Admission", _REFUSED, reason) for reason in admission.refusals]
        return replace(
            explanation,
            verdict="blocked",
            headline=Message("whatif.refused", reason=admission.refusals[0]),
            cause=_REFUSED,
            message=None,
            summary=None,
            fitting_nodes=0,
            rejections=blockers,
            causes=[Cause(b.code, b.plugin, b.reason, explanation.total_nodes) for b in blockers],
            funnel=[],
            nodes=[],
            preemption=None,
        )
    if not admission.unchecked:
        return explanation
    # Admission decides what the pod asks for, so without it neither verdict is sure.
    unchecked = [*admission.unchecked, *admission.refusals, *explanation.unchecked]
    nodes = [replace(node, fits=None) if node.fits else node for node in explanation.nodes]
    return replace(
        explanation,
        verdict="unknown",
        headline=headlines.unknown(unchecked),
        cause="unchecked",
        fitting_nodes=None,
        unchecked=unchecked,
        nodes=nodes,
    )
