"""What has to start together: a pod or Reservation alone, a gang's group, or a manifest's workloads."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from koordweb.engine.admission.errors import BadQuestion
from koordweb.engine.admission.manifests import Manifest
from koordweb.engine.explain.blocking import cycle_state
from koordweb.engine.explain.pending import explain
from koordweb.engine.framework.cycle_state import Subject, pod_of
from koordweb.engine.plans.plan import Obstacle, Question
from koordweb.engine.plans.proof import reference
from koordweb.engine.plugins import coscheduling
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.engine.state.deadline import never
from koordweb.engine.state.gangs import Gang, gang_named
from koordweb.engine.state.network import ROOT_LAYER, layers_of, lineages, tree_of
from koordweb.engine.state.nodesets import NodeSet
from koordweb.engine.whatif import definitions
from koordweb.engine.whatif.placing import name_of
from koordweb.engine.whatif.trials import admit
from koordweb.kube.gangs import WAITING_AND_RUNNING, membership
from koordweb.kube.messages import Message, Reference
from koordweb.kube.meta import KubeObject
from koordweb.kube.objects import Name, identity
from koordweb.kube.pods import Pod
from koordweb.kube.reservations import Reservation
from koordweb.kube.storage import PersistentVolumeClaim


@dataclass
class Job:
    name: Reference | Message
    members: list[Subject]
    """As few as it needs."""
    spare: list[Subject] = field(default_factory=list)
    quorums: list[tuple[set[Name], int]] = field(default_factory=list)
    """For each gang, its waiting members and how many of them it needs."""
    domains: list[NodeSet] = field(default_factory=list)
    """For a gang that is placed by network topology, the sets of nodes within one of which it has to be."""
    obstacle: Obstacle | None = None
    """What keeps it waiting, however much room there is."""

    @property
    def about(self) -> Reference | None:
        return self.name if isinstance(self.name, Reference) else None

    def starts(self, placed: Collection[Name]) -> bool:
        return all(sum(name in placed for name in names) >= needed for names, needed in self.quorums)


def job_of(subject: Subject, cluster: ClusterState) -> Job:
    named = reference(subject)
    if (state := cycle_state(subject, cluster)) is None:
        return Job(named, [subject], obstacle=Obstacle("scheduler", Message("stays.scheduler", pod=named), named))
    if (gang := coscheduling.gang_of(state)) is None or coscheduling.is_satisfied(state, gang):
        return Job(named, [subject])
    job, network = Job(gang.reference, []), coscheduling.network_gang(state, gang)
    for own in (gang_named(cluster, name) for name in gang.group):
        pods = [pod for pod in own.unbound if pod.awaits_node]
        pods.sort(key=lambda pod: (name_of(pod) != name_of(subject), bool(pod.spec.scheduling_gates)))
        running = own.bound if coscheduling.match_policy(state.profile, own) == WAITING_AND_RUNNING else 0
        # A network plan has to place spare members too.
        needed = len(pods) if network else max(int(own.name == gang.name), _minimum(own) - running)
        job.members += pods[:needed]
        job.spare += pods[needed:]
        job.quorums.append((set(map(name_of, pods)), needed))
    is_short = any(len(names) < needed for names, needed in job.quorums)
    is_foreign = any(cycle_state(member, cluster) is None for member in job.members)
    if is_short or is_foreign or any(coscheduling.judge(state)):
        job.obstacle = Obstacle("gang", explain(subject, cluster, rows=0).headline, gang.reference)
    elif network and network.settings:
        must = {rule.layer for rule in network.settings.gather_rules or () if rule.strategy == "MustGather"}
        layer = [ROOT_LAYER, *(own.topology_layer for own in layers_of(cluster) if own.topology_layer in must)][-1]
        job.domains = [own.nodes for own, *_ in lineages(tree_of(cluster, {}, "", {})) if own.layer == layer] or [0]
    return job


def _minimum(gang: Gang) -> int:
    return gang.settings.minimum if gang.settings else 0


def asked_for(question: Question, tried: Sequence[KubeObject], cluster: ClusterState) -> Job:
    """What a `start` is about. The `tried` objects are created in `cluster`."""
    if bool(tried) == bool(question.subject):
        raise BadQuestion("subject", Message("plan.one-subject"))
    if question.subject is None:
        cluster.apply(*tried)
        members: list[Subject] = [s for s in tried if isinstance(s, Pod | Reservation) and s.awaits_node]
        gangs = {(membership(s.metadata), cluster.installation.scheduler_name(pod_of(s))): s for s in reversed(members)}
        parts = [job_of(subject, cluster) for subject in gangs.values()]
        job = Job(Message("plan.manifest"), members, obstacle=next((p.obstacle for p in parts if p.obstacle), None))
        job.domains = next((part.domains for part in parts if part.domains), [])
        return job
    kind, name, namespace = question.subject.kind, question.subject.name, question.subject.namespace
    found: list[Subject | None] = []
    if kind == "Gang":
        found += gang_named(cluster, f"{namespace}/{name}").unbound
    elif kind in ("Pod", "Reservation"):
        found.append(
            cluster.objects.get(Pod, name, namespace) if kind == "Pod" else cluster.objects.get(Reservation, name)
        )
    if not (subjects := [subject for subject in found if subject and subject.awaits_node]):
        raise BadQuestion("subject", Message("plan.not-waiting", kind=kind, name=f"{namespace}/{name}".lstrip("/")))
    job = job_of(subjects[0], cluster)
    if kind == "Gang" and not job.quorums:
        # It has started, and its other members are scheduled one by one.
        job.name, job.members = question.subject, subjects
    job.members = without_nominations(job.members, cluster)
    return job


def without_nominations(subjects: list[Subject], cluster: ClusterState) -> list[Subject]:
    """A member's nomination would count against its peers, and the plan replaces it."""
    plain = [
        replace(s, status=replace(s.status, nominated_node_name="")) if isinstance(s, Pod) else s for s in subjects
    ]
    cluster.apply(*plain)
    return plain


def tried_objects(cluster: ClusterState, manifest: Manifest) -> list[KubeObject]:
    """A manifest's definitions, and its pods as they would be admitted. Raises `BadQuestion` where no moves help."""
    trial = cluster.fork()
    manifest = definitions.with_placed_reservations(manifest, trial, [])
    defined, refused = definitions.define(manifest.definitions, trial, never)
    admitted, reasons = admit(manifest, trial), [own.message for own in refused]
    for own in admitted:
        name = own.workload.name
        reasons += [*own.admission.refusals, *own.admission.unchecked]
        reasons += [own.held_back.limit] if own.held_back and own.held_back.limit else []
        if own.one_each is not None or own.subjects[0].node:
            reasons.append(Message("plan.chooses-nodes", name=name))
        elif own.old:
            reasons.append(Message("plan.has-pods", name=name))
        elif own.wanted > len(own.subjects):
            reasons.append(Message("plan.too-many-replicas", name=name, most=len(own.subjects)))
    if not (subjects := [subject for own in admitted for subject in own.subjects[: own.wanted]]) or reasons:
        raise BadQuestion("", reasons[0] if reasons else Message("plan.no-workload"))
    claims = (
        c for c in trial.objects.of(PersistentVolumeClaim) if not cluster.objects.get(type(c), c.name, c.namespace)
    )
    return list({identity(found): found for found in (*defined, *claims, *subjects)}.values())
