"""A waiting pod and its cluster, with some steps applied, before the engine."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import msgspec

from koordweb.engine.config.profiles import Profile
from koordweb.engine.explain.explanations import Explanation
from koordweb.engine.explain.judgement import judge, profile_named
from koordweb.engine.framework.cycle_state import CycleState, Subject, pod_of
from koordweb.engine.framework.outcomes import EVERY_NODE, Evidence
from koordweb.engine.ledger.node import Ledger, NodeObjects
from koordweb.engine.plugins.coscheduling import gang_of, is_satisfied
from koordweb.engine.remedies.patches import Key, key_of, patch_of, patched
from koordweb.engine.remedies.steps import Step
from koordweb.engine.scheduling.binding import bind
from koordweb.engine.scheduling.cycle import Cycle, Effort, run_cycle
from koordweb.engine.scheduling.replicas import LikePods
from koordweb.engine.scheduling.rounds import Round, run_round
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.engine.state.deadline import OutOfTime, TimeIsUp
from koordweb.engine.state.gangs import Gang, gang_named
from koordweb.engine.state.nodesets import NodeSet
from koordweb.kube.changes import Change, Operation
from koordweb.kube.kinds import KINDS
from koordweb.kube.meta import KubeObject
from koordweb.kube.pods import Pod

Admit = Callable[[Pod], Pod]
"""From a manifest to the pod that the API server would store."""
Replicate = Callable[[Pod], list[Pod]]
"""From an admitted pod to all the replicas of its workload, of which the first keeps its name."""
_ADMISSION = ("Coscheduling",)


@dataclass(frozen=True)
class Obstacle:
    code: str
    evidence: Evidence


@dataclass(frozen=True)
class Trial:
    cluster: ClusterState
    """It holds the tried pods too, as admitted."""
    key: Key
    tried: dict[Key, Subject]
    """As written, those that are not in the cluster. Patches aim at these."""
    admit: Admit
    out_of_time: OutOfTime
    replicate: Replicate | None = None
    """Set where the pod stands for several replicas, which all have to fit."""
    steps: tuple[Step, ...] = ()
    is_gentle: bool = False
    """Severe steps are ruled out, which spares a search the work of finding them."""
    kept: frozenset[str] = frozenset()
    """The Reservations that the tried manifest itself asks for, which no remedy deletes."""
    homes: dict[Key, str] = field(default_factory=dict)
    """The node of each object that has been looked up. All trials of one pod share it."""
    parent: "Trial | None" = None
    """Before the last step."""

    @cached_property
    def subject(self) -> Subject:
        found = self._stored(self.key)
        assert isinstance(found, Subject), "a trial starts with its subject in the cluster"
        return found

    @cached_property
    def profile(self) -> Profile:
        found = profile_named(self.cluster.installation.scheduler_name(pod_of(self.subject)), self.cluster)
        assert found is not None, "only a pod whose scheduler is known is tried"
        return found

    @cached_property
    def gang(self) -> Gang | None:
        """Its gang, unless that has started and no longer holds it back."""
        state = CycleState(self.subject, self.cluster, self.profile)
        gang = gang_of(state)
        return gang if gang and not self.replicate and not is_satisfied(state, gang) else None

    @property
    def is_alone(self) -> bool:
        return not (self.gang or self.replicate)

    @cached_property
    def members(self) -> list[Subject]:
        """As written, all to whom a change of the pod applies."""
        if self.gang is None:
            return [self.written(self.subject)]
        group = (gang_named(self.cluster, name) for name in self.gang.group)
        return [self.written(pod) for gang in group for pod in gang.unbound if pod.awaits_node]

    @cached_property
    def explanation(self) -> Explanation:
        self._mind_the_time()
        return judge(self.subject, self.cluster, rows=0).explanation

    @property
    def opens(self) -> int:
        """How many nodes can take the pod. Zero unless the steps make a remedy."""
        return self._fitting_nodes if not self._does_harm else 0

    @cached_property
    def _fitting_nodes(self) -> int:
        if self.replicate and ((self._alike and not self._alike.may_all_fit) or self.placed < self.needed):
            return 0
        return (self.explanation.fitting_nodes or 0) if self.explanation.verdict == "fits" else 0

    @cached_property
    def _does_harm(self) -> bool:
        """Whether the pod would fit at a price that one of the steps rules out."""
        guarded = [(step.node, step.harms) for step in self.steps if step.harms]
        if not guarded or not self._fitting_nodes:
            return False
        if self.round:
            settled = self.round.cluster
        else:
            settled, fitting = self.cluster.fork(), self.cycle.fitting
            bind(settled, self.cycle.state, fitting & settled.named(node for node, _ in guarded) or fitting)
        return any(harms(settled) for _, harms in guarded)

    @cached_property
    def round(self) -> Round | None:
        """The replicas, or the gang's members, placed one after another."""
        gang, cluster = self.gang, self.cluster
        if self.replicate:
            return self._in_turn(self._replicas)
        if gang is None or not all(gang_named(cluster, name).is_complete for name in gang.group):
            return None
        return run_round(cluster, gang.name, self.profile.name, Effort.THOROUGH)

    @cached_property
    def _replicas(self) -> list[Pod]:
        return self.replicate(self.admit(pod_of(self.tried[self.key]))) if self.replicate else []

    @cached_property
    def _alike(self) -> LikePods | None:
        self._mind_the_time()
        pods = self._replicas
        return LikePods.of(pods, CycleState(pods[0], self.cluster, self.profile)) if pods else None

    @property
    def needed(self) -> int:
        """How many replicas or members have to find a place."""
        return len(self._replicas) or (self.round.needed if self.round else 1)

    @property
    def placed(self) -> int:
        if self._alike and not self._alike.is_ordered:
            return self._alike.fitting
        return self.round.placed if self.round else 0

    def _in_turn(self, pods: list[Pod]) -> Round:
        result = Round(len(pods), self.cluster.fork())
        alike, parent = self._alike, self.parent
        earlier = parent._alike if parent and parent.tried == self.tried else None
        if alike and parent and earlier and alike.only_adds_to(earlier) and parent.round:
            # Most steps change one node, and the replicas on all others stay as they were.
            result.cluster = replace(parent, cluster=parent.round.cluster)._applied(self.steps[-1].changes)[0]
            result.placed = parent.round.placed
        elif alike:
            result.placed = alike.place(result.cluster, self.out_of_time, scores=not alike.fill_every_node)
        for pod in pods[result.placed :]:
            self._mind_the_time()
            state = CycleState(pod, result.cluster, self.profile)
            if not (fitting := run_cycle(state, skip=_ADMISSION, effort=Effort.HURRIED).fitting):
                result.blocked = run_cycle(state.on(result.cluster), skip=_ADMISSION)
                break
            bind(result.cluster, state, fitting)
            result.placed += 1
        return result

    @cached_property
    def cycle(self) -> Cycle:
        """Its own, or that of the member or replica for which no place is left."""
        self._mind_the_time()
        blocked = self.round.blocked if self.round else None
        return blocked or run_cycle(CycleState(self.subject, self.cluster, self.profile))

    @property
    def pod(self) -> Pod:
        return self.cycle.state.pod

    @property
    def unplaced(self) -> int:
        """How many pods still need a place."""
        return max(1, self.needed - self.placed)

    def written(self, subject: Subject) -> Subject:
        return self.tried.get(key_of(subject), subject)

    def ledger(self, position: int) -> Ledger:
        """With the members or replicas that were placed before the blocked one."""
        return self.cycle.state.cluster.by_position[position]

    def objects_on(self, position: int) -> NodeObjects | None:
        """A step can change only those of a node's objects that have been looked up here."""
        name = self.cluster.name_at(position)
        source = next(self.cluster.nodes([name]), None)
        self.homes.update((key_of(found), name) for found in (source.objects if source else ()))
        return source

    def obstacles(self, position: int | None, codes: Collection[str] | None = None) -> Iterator[Obstacle]:
        """What turns the pod away everywhere, and then on this node."""
        cycle = self.cycle
        for rejection in (by.outcome for by in cycle.rejections):
            if codes is None or rejection.code in codes:
                yield Obstacle(rejection.code, rejection.evidence)
        if position is None:
            return
        for narrowing in (by.outcome for by in cycle.narrowings):
            if not narrowing.nodes >> position & 1 and (codes is None or narrowing.code in codes):
                yield Obstacle(narrowing.code, Evidence())
        for refusal in (by.outcome for by in cycle.refusals):
            if refusal.nodes >> position & 1 and (codes is None or refusal.code in codes):
                yield Obstacle(refusal.code, refusal.evidence_on(self.ledger(position)))

    def on_members(self, operations: Callable[[Subject], Iterable[Operation]]) -> list[Change]:
        return [change for member in self.members if (change := patch_of(member, operations(member))).patch]

    def then(self, step: Step) -> "Trial":
        if (known := msgspec.json.encode(step.changes)) not in self._outcomes:
            self._outcomes[known] = self._applied(step.changes)
        cluster, tried = self._outcomes[known]
        return replace(self, cluster=cluster, tried=tried, steps=(*self.steps, step), parent=self)

    @cached_property
    def _outcomes(self) -> dict[bytes, tuple[ClusterState, dict[Key, Subject]]]:
        """A fix may try its own step before the search does, and a changed quota is costly to work through."""
        return {}

    def _applied(self, changes: list[Change]) -> tuple[ClusterState, dict[Key, Subject]]:
        tried, changed, removed = dict(self.tried), list[KubeObject](), list[KubeObject]()
        for change in changes:
            if (key := key_of(change)) in tried:
                tried[key] = patched(tried[key], change.patch)
                stored = admitted(tried[key], self.admit)
                changed += self.replicate(pod_of(stored)) if self.replicate else [stored]
            elif (found := self._stored(key)) and change.delete:
                removed.append(found)
            elif found:
                changed.append(patched(found, change.patch))
        cluster = self.cluster.fork()
        cluster.delete(*removed)
        cluster.apply(*changed)
        return cluster, tried

    def would_fit(self, step: Step, scope: NodeSet = EVERY_NODE) -> bool:
        """A quick test of a change to the pod, for searches. Whatever they settle on is then tried in full."""
        if not self.is_alone:
            return self.then(step).opens > 0
        self._mind_the_time()
        changed = patched(self.members[0], (operation for change in step.changes for operation in change.patch))
        subject = admitted(changed, self.admit) if self.key in self.tried else changed
        return bool(run_cycle(CycleState(subject, self.cluster, self.profile, scope), effort=Effort.HURRIED).fitting)

    def lifts(self, step: Step, position: int, codes: Collection[str]) -> bool:
        """Whether the step does away with these obstacles on a node, whatever others are left."""
        after = self.then(step)
        is_lifted = after.unplaced < self.unplaced or not any(after.obstacles(position, codes)) or after.opens > 0
        return is_lifted and not after._does_harm

    def _stored(self, key: Key) -> KubeObject | None:
        kind, namespace, name = key
        home = self.homes.get(key)
        source = next(self.cluster.nodes([home]), None) if home else None
        return (source or self.cluster).objects.get(KINDS[kind].struct, name, namespace)

    def _mind_the_time(self) -> None:
        if self.out_of_time():
            raise TimeIsUp


def admitted(subject: Subject, admit: Admit) -> Subject:
    return admit(subject) if isinstance(subject, Pod) else subject
