"""A plan on a later state of the cluster: the steps that have happened, and whether the others still hold."""

from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from koordweb.engine.admission.errors import BadQuestion
from koordweb.engine.framework.cycle_state import Subject
from koordweb.engine.plans.add import add_copy
from koordweb.engine.plans.jobs import job_of, without_nominations
from koordweb.engine.plans.movable import Allowance, Rules, goes_with_its_node
from koordweb.engine.plans.plan import PLAN_KEY, Move, Placement, Plan, Question, Review, StepStatus
from koordweb.engine.plans.proof import evict, why_not
from koordweb.engine.plans.remove import in_the_way
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.engine.whatif.placing import place
from koordweb.engine.whatif.proposals import selector_in
from koordweb.kube.gangs import membership
from koordweb.kube.messages import Message, Reference
from koordweb.kube.meta import KubeObject
from koordweb.kube.objects import Name
from koordweb.kube.pods import Pod
from koordweb.kube.requests import pod_requests
from koordweb.kube.reservations import Reservation


def review(
    cluster: ClusterState, question: Question, plan: Plan, tried: Sequence[KubeObject] = ()
) -> tuple[Review, ClusterState]:
    """Ticks off the steps that have happened and proves the rest again. Also gives the cluster as they leave it.

    The taints and Reservations by which a plan is carried out are there for its sake, and do not count against it.
    """
    cluster = cluster.fork()
    _lift_fences(cluster)
    started = _create(tried, plan, cluster)
    replay = _Replay(cluster, question, plan)
    replay.bound |= started
    added, moves = replay.add(), list(map(replay.move, plan.moves))
    placements = list(map(replay.place, plan.placements))
    return Review(added, moves, placements, list(map(replay.remove, plan.remove))), cluster


def _create(tried: Sequence[KubeObject], plan: Plan, cluster: ClusterState) -> set[Name]:
    """Creates what the cluster lacks of a manifest. Returns the pods for which a real one, by any name, has started."""
    sources = cluster.nodes({placement.to for placement in plan.placements} if tried else ())
    real = [p for source in sources for p in source.pods if (p.metadata.creation_timestamp or plan.at) > plan.at]
    reserved, started = {own.name for ledger in cluster.ledgers for own in ledger.reservations}, set[Name]()
    for found in tried:
        if isinstance(found, Pod) and (twin := next((pod for pod in real if _is_like(pod, found)), None)):
            real.remove(twin)
            started.add((found.namespace, found.name))
        elif not (isinstance(found, Reservation) and found.name in reserved):
            cluster.apply(found)
    return started


def _is_like(real: Pod, tried: Pod) -> bool:
    is_named = real.namespace == tried.namespace and real.name.partition("-")[0] == tried.name.partition("-")[0]
    return is_named and pod_requests(real) == pod_requests(tried)


def _lift_fences(cluster: ClusterState) -> None:
    touched = [
        ledger.name
        for ledger in cluster.ledgers
        if ledger.reservations or any(t.key == PLAN_KEY for t in ledger.taints)
    ]
    holds = list(cluster.objects.of(Reservation))
    for source in list(cluster.nodes(touched)):
        node, holds = source.node, [*holds, *source.objects.of(Reservation)]
        if len(taints := [taint for taint in node.spec.taints if taint.key != PLAN_KEY]) < len(node.spec.taints):
            cluster.apply(replace(node, spec=replace(node.spec, taints=taints)))
    cluster.delete(*(hold for hold in holds if PLAN_KEY in hold.metadata.labels))


class _Replay:
    def __init__(self, cluster: ClusterState, question: Question, plan: Plan) -> None:
        self.cluster, self.question, self.plan = cluster, question, plan
        self.rules, self.spent = Rules(cluster.fork(), question), Allowance()
        self.names: dict[str, str] = {}
        """What each new node is really called."""
        self.bound = {
            (pod.namespace, pod.name) for ledger in cluster.ledgers for pod in ledger.pods if not pod.is_reserve_pod
        }
        self.bound |= {("", own.name) for ledger in cluster.ledgers for own in ledger.reservations}
        self.gangs: dict[str, Message | None] = {}
        """What keeps each from being admitted."""
        self.is_under_way = any(self._running(move) is None for move in plan.moves)

    def add(self) -> list[StepStatus]:
        """Any selected node that has joined since the plan was made stands for one of its new nodes."""
        cluster, joined, statuses = self.cluster, list[str](), []
        with suppress(BadQuestion):
            selector = selector_in("selector", self.question.selector, cluster) if self.plan.add else None
            sources = cluster.nodes([n.name for _, n in cluster.each(cluster.matching(selector) if selector else 0)])
            joined = [
                s.node.name for s in sources if (s.node.metadata.creation_timestamp or self.plan.at) > self.plan.at
            ]
        for new in self.plan.add:
            if joined:
                self.names[new.name] = joined.pop(0)
                statuses.append(StepStatus("done"))
            elif new.like in cluster.positions:
                self.names[new.name] = cluster.name_at(add_copy(new.like, cluster))
                statuses.append(StepStatus("holds"))
            else:
                statuses.append(StepStatus("broken", Message("plan.node-gone", name=new.like)))
        return statuses

    def _running(self, move: Move) -> Pod | None:
        pods = (pod for source in self.cluster.nodes([move.source]) for pod in source.pods)
        return next(
            (p for p in pods if (p.namespace, p.name, p.metadata.uid) == (move.namespace, move.name, move.uid)), None
        )

    def move(self, move: Move) -> StepStatus:
        if (pod := self._running(move)) is None:
            return StepStatus("done")
        if pod.metadata.deletion_timestamp:
            self.cluster.delete(pod)
            return StepStatus("done")
        obstacle, budgets = self.rules.why_it_stays(pod), self.rules.budgets(pod)
        if budget := self.rules.overdrawn(budgets, self.spent):
            obstacle = obstacle or self.rules.used_up(budget)
        # A budget is short for as long as an earlier move's replacement is not ready, and the eviction then waits.
        if obstacle and not (obstacle.code == "budget" and self.is_under_way):
            return StepStatus("broken", obstacle.reason)
        trial = self.cluster.fork()
        status = self._send(evict(pod, trial), move.to, trial)
        if status.state == "holds":
            self.cluster.adopt(trial)
            self.spent.update(budgets)
        return status

    def place(self, placement: Placement) -> StepStatus:
        name, namespace, objects = placement.name, placement.namespace, self.cluster.objects
        subject = objects.get(Pod, name, namespace) if placement.kind == "Pod" else objects.get(Reservation, name)
        if subject is None or not subject.awaits_node:
            if (namespace, name) in self.bound:
                return StepStatus("done")
            return StepStatus(
                "broken", Message("plan.not-waiting", kind=placement.kind, name=f"{namespace}/{name}".lstrip("/"))
            )
        if self.question.goal == "start":
            (subject,) = without_nominations([subject], self.cluster)
        if obstacle := self._obstacle(subject):
            return StepStatus("broken", obstacle)
        return self._send(subject, self.names.get(placement.to, placement.to), self.cluster)

    def _obstacle(self, subject: Subject) -> Message | None:
        gang = membership(subject.metadata)
        if gang and gang.gang not in self.gangs:
            found = job_of(subject, self.rules.cluster).obstacle
            self.gangs[gang.gang] = found.reason if found else None
        return self.gangs[gang.gang] if gang else None

    def remove(self, name: str) -> StepStatus:
        if (source := next(self.cluster.nodes([name]), None)) is None:
            return StepStatus("done")
        if left := [p for p in source.pods if not (goes_with_its_node(p) or p.metadata.deletion_timestamp)]:
            pods = [Reference("Pod", pod.name, pod.namespace) for pod in left]
            return StepStatus("broken", Message("plan.not-empty", pods=pods))
        if obstacle := next(in_the_way(source), None):
            return StepStatus("broken", obstacle.reason)
        self.cluster.remove_node(name)
        return StepStatus("holds")

    def _send(self, subject: Subject, node: str, cluster: ClusterState) -> StepStatus:
        if not (target := cluster.named([node])):
            return StepStatus("broken", Message("plan.node-gone", name=node))
        return (
            StepStatus("holds")
            if place(subject, cluster, target)
            else StepStatus("broken", why_not(subject, cluster, target))
        )
