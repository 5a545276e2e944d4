"""Asking for a plan, and carrying it out on the objects with a cluster built anew for every step."""

from collections import Counter

from koordweb.engine.config.installation import read_installation
from koordweb.engine.explain.pending import explain
from koordweb.engine.plans.plan import Question
from koordweb.engine.plans.planner import make_plan
from koordweb.engine.state.budgets import covering
from koordweb.engine.state.cluster_state import ClusterState, unbound
from koordweb.engine.whatif.definitions import add_copies
from koordweb.engine.whatif.nodes import vacate
from koordweb.engine.whatif.placing import place
from koordweb.kube.gangs import membership
from koordweb.kube.messages import Reference
from koordweb.kube.objects import Objects
from koordweb.kube.pods import Pod
from koordweb.kube.reservations import Reservation
from tests.engine.builders import NOW, read
from tests.plans.clusters import POOL
from tests.support.worded import worded


def built(objects, **settings):
    objects = Objects(found for own in objects for found in (read([own]) if isinstance(own, dict) else [own]))
    return ClusterState.of(objects, read_installation(objects, koordinator="v1.8", **settings), NOW)


def objects_of(cluster):
    return [*cluster.objects, *(found for source in cluster.nodes(cluster.positions) for found in source.objects)]


def question(goal, name="job", kind="Pod", **options):
    if goal != "start":
        return Question(goal, selector=POOL, **options)
    return Question(goal, Reference(kind, name, "" if kind == "Reservation" else "default"), **options)


def planned(objects, goal, *names, **options):
    """A plan that has been carried out, in words."""
    plan = make_plan(built(objects), question(goal, *names, **options))
    carry_out(built(objects), plan)
    return worded(plan)


def moved(plan):
    return [(move.name, move.to) for move in plan.moves]


def reasons(plan):
    return [obstacle.reason for obstacle in plan.obstacles]


def carry_out(cluster, plan):
    assert len({move.name for move in plan.moves}) == len(plan.moves)
    assert [name for new in plan.add for name in add_copies({new.like: 1}, cluster)] == [new.name for new in plan.add]
    evictions = Counter()
    for move in plan.moves:
        (pod,) = (pod for source in cluster.nodes([move.source]) for pod in source.pods if pod.name == move.name)
        assert pod.is_controlled and move.to != move.source
        for budget in covering(cluster, pod.namespace, pod.metadata.labels):
            evictions[budget.name] += 1
            assert evictions[budget.name] <= budget.status.disruptions_allowed
        vacate(cluster, [pod])
        cluster = built([*objects_of(cluster), unbound(pod)])
        _bind(unbound(pod), move.to, cluster)
    subjects = [
        cluster.objects.get(Pod if p.kind == "Pod" else Reservation, p.name, p.namespace) for p in plan.placements
    ]
    if plan.goal == "start" and subjects:
        assert explain(subjects[0], built(objects_of(cluster))).verdict == "fits"
    for subject, placement in zip(subjects, plan.placements, strict=True):
        _bind(subject, placement.to, cluster := built(objects_of(cluster)))
    for source in cluster.nodes(plan.remove):
        assert {pod.metadata.owner_references[0].kind for pod in source.pods} <= {"DaemonSet", "Node"}
        assert not source.objects.of(Reservation)
    return cluster


def _bind(subject, node, cluster):
    if not membership(subject.metadata):
        assert node in [row.name for row in explain(subject, cluster).nodes if row.fits]
    assert place(subject, cluster, cluster.named([node])) == node
