"""Trying a manifest's workloads: each is admitted, judged, and placed before the next takes its turn."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from msgspec.structs import replace

from koordweb.engine.admission import kubelet, resource_quotas
from koordweb.engine.admission.manifests import MOST_REPLICAS, Manifest, check_work
from koordweb.engine.admission.pods import admitted_as
from koordweb.engine.admission.record import Admission
from koordweb.engine.admission.verdicts import after_admission, with_admitted
from koordweb.engine.admission.workloads import Workload
from koordweb.engine.explain.blocking import cycle_state
from koordweb.engine.explain.explanations import Explanation
from koordweb.engine.explain.pending import NEAREST_NODES, explain_all
from koordweb.engine.findings import pod_findings
from koordweb.engine.framework.cycle_state import Subject, pod_of
from koordweb.engine.ledger.pod_info import scheduler_requests
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.engine.state.deadline import OutOfTime
from koordweb.engine.state.nodesets import NodeSet
from koordweb.engine.whatif import replicas
from koordweb.engine.whatif.advice import advise_for_all, advise_manifests
from koordweb.engine.whatif.answers import Replicas, Trial
from koordweb.engine.whatif.nodes import vacate
from koordweb.engine.whatif.ordering import turns
from koordweb.engine.whatif.placing import place, start_gang
from koordweb.engine.whatif.rollouts import Progress, outcome, roll_deployment, roll_stateful_set
from koordweb.engine.whatif.running import pods_of
from koordweb.kube.gangs import membership
from koordweb.kube.limits import ResourceQuota
from koordweb.kube.messages import Message
from koordweb.kube.pods import Pod
from koordweb.kube.rollouts import Strategy, pods_in_share
from koordweb.kube.storage import PersistentVolumeClaim, StorageClass

Patience = Callable[[], OutOfTime]
"""Starts the time limit of one search for remedies."""


@dataclass(eq=False)
class Admitted:
    workload: Workload
    admission: Admission
    subjects: list[Subject]
    wanted: int
    one_each: NodeSet | None = None
    old: list[Pod] = field(default_factory=list)
    """The pods that it already has."""
    strategy: Strategy = field(default_factory=lambda: Strategy("Recreate"))
    held_back: Replicas | None = None
    """Set where a ResourceQuota admits only some of its pods. `wanted` is then that many."""

    @property
    def may_open_places(self) -> bool:
        """For pods that are pending now, other than by their affinity."""
        return bool(self.old or self.workload.kind == "Reservation" or membership(self.subjects[0].metadata))

    @property
    def explained(self) -> list[Subject]:
        """A gang's verdict hangs on all of its members."""
        return self.subjects if membership(self.subjects[0].metadata) else self.subjects[:1]


def admit(manifest: Manifest, cluster: ClusterState, *, each: bool = False) -> list[Admitted]:
    """The workloads, once the definitions are in `cluster`. The claims that they bring are added to it."""
    admitted = [_admit(workload, cluster) for workload in manifest.workloads]
    firsts: dict[Message | str, Admitted] = {}
    for own in () if each else admitted:
        work, rolling = own.workload, manifest.rolling.get(own.workload.document)
        # A CronJob's next run comes beside its last. The first role of a document answers for all its old pods.
        if work.kind not in ("Reservation", "CronJob") and firsts.setdefault(work.document, own) is own:
            own.old = pods_of(work.kind, work.namespace, work.owner, cluster, rolling.selector if rolling else None)
        if rolling:
            own.strategy = rolling.strategy if work.kind == "Deployment" else rolling.update_strategy
    _charge_quotas(admitted, cluster, each)
    if not each:
        last = admitted[-1:]
        pods = [own.wanted if own.one_each and own not in last else len(own.subjects) for own in admitted]
        check_work([(own.workload, count + len(own.old)) for own, count in zip(admitted, pods, strict=True)])
    claims = [claim for a in admitted for claim in replicas.new_claims(a.workload, len(a.subjects), cluster)]
    written = (d.found for d in manifest.definitions if isinstance(d.found, PersistentVolumeClaim))
    brought = (cluster.objects.get(PersistentVolumeClaim, claim.name, claim.namespace) for claim in written)
    new = [*claims, *(claim for claim in brought if claim and not claim.spec.volume_name)]
    for own in admitted:
        _await_provisioning(own, new, cluster)
    cluster.apply(*claims)
    return admitted


def run_trials(
    admitted: list[Admitted],
    cluster: ClusterState,
    out_of_time: OutOfTime,
    patience: Patience,
    in_full: int = 0,
    *,
    each: bool = False,
    kept: frozenset[str] = frozenset(),
    is_watched: bool = True,
) -> Iterator[tuple[int, Trial]]:
    """Each with its position, until time runs out. Unless `each`, the pods stay in `cluster`, placed or waiting.

    `in_full` numbers, from 1, a workload whose table is to have every node. `kept` names the manifest's Reservations.
    Unless `is_watched`, nobody asks which nodes the last workload's pods went to.
    """
    order = list(turns([own.subjects[0] for own in admitted], cluster))
    assumed, uncounted = list[str](), list[str]()
    for positions in order:
        if positions is not order[0] and out_of_time():
            return
        workloads, scores = [admitted[at] for at in positions], not each and (is_watched or positions is not order[-1])
        turn = _Turn(workloads, cluster.fork() if each else cluster, out_of_time, patience, kept, scores)
        rows = max(cluster.size, 1) if in_full - 1 in positions else NEAREST_NODES
        trials = turn.run(rows, binds=not each and positions is not order[-1], alone=each)
        for at, trial in zip(positions, trials, strict=True):
            yield at, _behind(trial, assumed, uncounted)
        for own, trial in () if each else zip(turn.workloads, trials, strict=True):
            if trial.replicas.fit is None or not trial.replicas.exact:
                (assumed if turn.make_room_for(own) else uncounted).append(trial.name)


@dataclass
class _Turn:
    """One workload, or those of one gang group, before `cluster`, which it changes."""

    workloads: list[Admitted]
    cluster: ClusterState
    out_of_time: OutOfTime
    patience: Patience
    kept: frozenset[str]
    scores: bool
    """Whether it matters later which nodes its pods go to."""

    def run(self, rows: int, *, binds: bool, alone: bool) -> list[Trial]:
        """Without `binds`, no later workload needs a DaemonSet's pods on their nodes. `alone`, none needs any."""
        trials = {own: self._bypass(own) for own in self.workloads if _names_its_node(own)}
        if rest := [own for own in self.workloads if own not in trials]:
            turn = _Turn(rest, self.cluster, self.out_of_time, self.patience, self.kept, self.scores)
            trials.update(zip(rest, turn._schedule(rows, binds, alone), strict=True))
        return [trials[own] for own in self.workloads]

    def _schedule(self, rows: int, binds: bool, alone: bool) -> Iterator[Trial]:
        first, *others = self.workloads
        created = [own for own in self.workloads if not own.admission.refusals]
        start = self.cluster.fork()
        progress = self._roll(first) if created and not others else None
        if progress is None:
            self._make_way(created)
        view, subjects = self.cluster.fork(), [subject for own in self.workloads for subject in own.explained]
        if progress and progress.first:
            subjects, view = [progress.first[0]], progress.first[1]
        explanations = explain_all(subjects, view, rows)
        counts = [1 if progress else len(own.explained) for own in self.workloads]
        judged = []
        for own, count in zip(self.workloads, counts, strict=True):
            explanation, *_ = [next(explanations) for _ in range(count)]
            judged.append(after_admission(replace(explanation, name=own.subjects[0].name), own.admission))
        if progress:
            found = [self._rolled(first, progress, judged[0])]
        elif alone and all(own.wanted == 1 and own.one_each is None for own in self.workloads):
            found = [Replicas(1, {"fits": 1, "blocked": 0}.get(explanation.verdict)) for explanation in judged]
        else:
            found = self._place(created, judged, binds)
        falls_short = found[0].exact and found[0].fit not in (None, first.wanted) and first.wanted > 1
        awaits_gang = others or (judged[0].gang and not found[0].fit)
        advice = []
        if (
            falls_short
            and created
            and not (awaits_gang or first.one_each or (progress and first.workload.claim_templates))
        ):
            # A rollout is sure to complete if all its new pods fit beside the old.
            before = start if progress else view
            advice = [advise_for_all(first.workload, len(first.subjects), before, self._search_limit(), self.kept)]
        # Where there was no time to prove a remedy for all, one for the first is better than none.
        if not advice or (advice[0].stopped_early and not advice[0].remedies and not found[0].fit):
            written = [(own.workload, count) for own, count in zip(self.workloads, counts, strict=True)]
            for_first = advise_manifests(written, view, self._search_limit(), self.kept)
            advice = [replace(own, stopped_early=own.stopped_early or bool(advice)) for own in for_first]
        for own, why, fitting, remedies in zip(self.workloads, judged, found, advice, strict=True):
            is_sure = not own.admission.refusals and not own.admission.unchecked
            if progress and progress.stuck and self._completes_with_one_down(own, start):
                remedies = replace(remedies, suggestions=[Message("rollout.allow-one"), *remedies.suggestions])
            yield _trial(own, why.advised(remedies) if is_sure else why, fitting, view, progress)

    def _completes_with_one_down(self, own: Admitted, start: ClusterState) -> bool:
        update = own.strategy.rolling_update
        if own.workload.kind != "Deployment" or pods_in_share(
            update.max_unavailable, "25%", own.wanted, round_up=False
        ):
            return False
        again = Progress(start.fork(), list(own.old), self._search_limit())
        roll_deployment(again, list(map(pod_of, own.subjects)), replace(update, max_unavailable=1))
        return again.done == own.wanted and not own.held_back

    def _search_limit(self) -> OutOfTime:
        out_of_patience = self.patience()
        return lambda: out_of_patience() or self.out_of_time()

    def make_room_for(self, own: Admitted) -> bool:
        """Pods that may or may not start are placed where they may, so that no later one counts on their room."""
        left = [s for s in own.subjects[: own.wanted] if self.cluster.objects.get(type(s), s.name, s.namespace)]
        for subject in left:
            if self.out_of_time() or not place(subject, self.cluster, despite_doubt=True):
                return cycle_state(subject, self.cluster) is not None
        return own.wanted <= len(own.subjects) or own.one_each is not None

    def _bypass(self, own: Admitted) -> Trial:
        """With a `nodeName` there is only the kubelet to ask. Old pods are taken to be gone."""
        cluster = self.cluster if own.wanted and not own.admission.refusals else self.cluster.fork()
        cluster.delete(*own.old)
        started = kubelet.start(list(map(pod_of, own.subjects)), cluster)
        judged, last = after_admission(started[0], own.admission), started[-1]
        if judged.verdict != "fits" or not own.wanted:
            count = Replicas(own.wanted, 0 if judged.verdict == "blocked" or not own.wanted else None)
        elif last.verdict == "fits":
            count = replicas.counted_to(own.wanted, len(started))
        else:
            count = Replicas(own.wanted, len(started) - 1, last.verdict == "blocked", last.headline)
        return _trial(own, judged, count, cluster, None)

    def _roll(self, own: Admitted) -> Progress | None:
        roll = {"Deployment": roll_deployment, "StatefulSet": roll_stateful_set}.get(own.workload.kind)
        if roll is None or not own.old or own.strategy.type == "Recreate":
            return None
        progress = Progress(self.cluster, list(own.old), self.out_of_time)
        roll(progress, [pod_of(subject) for subject in own.subjects[: own.wanted]], own.strategy.rolling_update)
        self.cluster.apply(*filter(None, [progress.stuck]))
        return progress

    def _rolled(self, own: Admitted, progress: Progress, judged: Explanation) -> Replicas:
        if judged.verdict == "unknown" and own.wanted:
            return Replicas(own.wanted, None)
        if progress.stuck:
            return replicas.stopped_at(progress.stuck, own.wanted, progress.done, self.cluster)
        if progress.done < len(own.subjects[: own.wanted]):
            return Replicas(
                own.wanted, progress.done, False, Message("whatif.counting-out-of-time") if self.out_of_time() else None
            )
        return replicas.counted_to(own.wanted, progress.done)

    def _make_way(self, created: list[Admitted]) -> None:
        """Old pods go first, but for those of a DaemonSet that surges."""
        vacate(self.cluster, [pod for own in created if not _surges(own) for pod in own.old])

    def _place(self, created: list[Admitted], judged: list[Explanation], binds: bool) -> list[Replicas]:
        # All of them exist from the start, and so all add to their quota's demand.
        self.cluster.apply(*(subject for own in created for subject in own.subjects[: own.wanted]))
        if created and all(explanation.verdict == "fits" for explanation in judged):
            start_gang(created[0].subjects[0], self.cluster)
        found = []
        for own, explanation in zip(self.workloads, judged, strict=True):
            pods, nodes, pod = own.subjects[: own.wanted], own.one_each, pod_of(own.subjects[0])
            interact = explanation.quota or own.held_back or self.cluster.installation.reaches_other_nodes(pod)
            if explanation.verdict != "fits" or not own.wanted:
                found.append(Replicas(own.wanted, 0 if explanation.verdict == "blocked" or not own.wanted else None))
            elif nodes is not None and not interact:
                self.cluster.delete(*pods)
                found.append(replicas.fill_each(pod, nodes, self.cluster, binds=binds))
            else:
                scores = self.scores or len(self.workloads) > 1
                found.append(replicas.fill(pods, own.wanted, self.cluster, nodes, self.out_of_time, scores=scores))
            if _surges(own) and found[-1].fit == own.wanted and binds:
                vacate(self.cluster, own.old)
        return found


def _names_its_node(own: Admitted) -> bool:
    return isinstance(own.subjects[0], Pod) and bool(own.subjects[0].node)


def _charge_quotas(admitted: list[Admitted], cluster: ClusterState, each: bool) -> None:
    """The workloads use their ResourceQuotas up in turn, unless `each` is judged alone."""
    if not any(cluster.objects.of(ResourceQuota)):
        return
    kubelets = cluster.fork()
    if any(map(_names_its_node, admitted)):
        kubelets.delete(*(pod for own in admitted for pod in own.old))
    for own in admitted:
        if own.workload.kind != "Reservation" and not own.admission.refusals:
            _hold_to_quotas(own, cluster)
            if not each and not own.admission.refusals:
                resource_quotas.charge(own.admission, own.wanted, _failed_by_kubelet(own, kubelets), cluster, own.old)


def _failed_by_kubelet(own: Admitted, kubelets: ClusterState) -> int:
    """How many of its pods end as Failed, whatever is scheduled meanwhile. One whose node is missing stays Pending."""
    if not own.wanted or not _names_its_node(own) or pod_of(own.subjects[0]).node not in kubelets.positions:
        return 0
    *running, last = kubelet.start(list(map(pod_of, own.subjects)), kubelets)
    return own.wanted - len(running) if last.verdict == "blocked" else 0


def _hold_to_quotas(own: Admitted, cluster: ClusterState) -> None:
    """Leaves the workload the pods that its namespace's ResourceQuotas admit."""
    room, update = resource_quotas.allowance(own.admission, cluster), own.strategy.rolling_update
    if room is None:
        return
    # A rolling update that may take no old pod away first needs room for a new one beside them.
    adds_first = (
        (own.workload.kind, own.strategy.type) == ("Deployment", "RollingUpdate")
        and pods_in_share(update.max_surge, "25%", own.wanted, round_up=True)
        and not pods_in_share(update.max_unavailable, "25%", own.wanted, round_up=False)
    )
    if own.old and (room.pods or not adds_first):
        room = resource_quotas.allowance(own.admission, cluster, own.old) or room
    if own.wanted and not room.pods:
        own.admission.refuse(room.reason)
    elif room.pods < own.wanted:
        own.held_back = Replicas(own.wanted, room.pods, limit=room.reason)
        own.wanted, own.subjects = room.pods, own.subjects[: room.pods]


def _surges(own: Admitted) -> bool:
    surge = pods_in_share(own.strategy.rolling_update.max_surge, 0, own.wanted, round_up=True)
    return own.one_each is not None and own.strategy.type == "RollingUpdate" and surge > 0


def _trial(
    own: Admitted, judged: Explanation, count: Replicas, cluster: ClusterState, progress: Progress | None
) -> Trial:
    work, first, old_left = own.workload, own.subjects[0], len(progress.old) if progress else 0
    judged = with_admitted(judged, own.admission)
    if own.held_back:
        count = own.held_back if count.fit == own.wanted else replace(count, wanted=own.held_back.wanted)
    requests = scheduler_requests(pod_of(first), cluster.installation.scheduler.release.upstream)
    findings = pod_findings(first, cluster) if isinstance(first, Pod) else []
    warnings = [*work.warnings, *(found.evidence for found in findings)]
    rollout = (
        outcome(work.kind, own.strategy, len(own.old), old_left, count, own.admission.refusals) if own.old else None
    )
    return Trial(
        work.kind, work.namespace, work.name, own.admission.rewrites, requests, count, judged, warnings, rollout
    )


def _behind(trial: Trial, assumed: list[str], uncounted: list[str]) -> Trial:
    """With what is unsure about the workloads ahead of it."""
    doubts = Admission({}, assumptions=[Message("whatif.taken-to-start", names=list(assumed))] if assumed else [])
    if uncounted and trial.explanation.verdict == "fits" and trial.replicas.wanted:
        doubts.unchecked.append(Message("whatif.uncounted", names=list(uncounted)))
        trial = replace(trial, replicas=Replicas(trial.replicas.wanted, None), rollout=None)
    return replace(trial, explanation=after_admission(trial.explanation, doubts))


def _admit(workload: Workload, cluster: ClusterState) -> Admitted:
    if workload.kind == "Reservation":
        reservation, admission = workload.reservation(), Admission(workload.written)
        if any(
            c.resources.limits.keys() - c.resources.requests.keys() for c in reservation.spec.template.spec.containers
        ):
            admission.assumptions.append(Message("whatif.reservation-without-defaults"))
        return Admitted(workload, admission, [reservation], 1)
    admission = admitted_as(workload, workload.written, cluster)
    admission.assumptions += workload.assumptions
    admission.unchecked += workload.unchecked
    pod = admission.pod()
    one_each = replicas.daemon_nodes(pod, cluster) if workload.kind == "DaemonSet" else None
    if one_each is not None and pod.node:
        one_each &= cluster.named([pod.node])
    wanted = workload.replicas if one_each is None else one_each.bit_count()
    pods = replicas.replicate(workload, pod, max(1, min(wanted, MOST_REPLICAS)))
    return Admitted(workload, admission, list(pods), wanted, one_each)


def _await_provisioning(admitted: Admitted, new: list[PersistentVolumeClaim], cluster: ClusterState) -> None:
    """A new claim that binds at once would block the pod only until its volume is made, wherever that may be."""
    unplaced = {
        claim.name
        for claim in new
        if claim.namespace == admitted.workload.namespace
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
