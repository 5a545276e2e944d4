"""A state that was changed answers as one that is built anew from the objects that result."""

import random
from collections.abc import Iterator

import pytest
from msgspec.structs import replace

from koordweb.engine.config.installation import read_installation
from koordweb.engine.explain.blocking import blocked_among
from koordweb.engine.explain.judgement import profile_named
from koordweb.engine.explain.pending import explain_all, waiting
from koordweb.engine.findings import cluster_findings
from koordweb.engine.framework.cycle_state import CycleState
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.reports.gangs import gang_entries
from koordweb.engine.reports.quota_tree import quota_entries
from koordweb.engine.scheduling.binding import bind
from koordweb.engine.scheduling.cycle import run_cycle
from koordweb.engine.state import ledgers
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.kube import keys
from koordweb.kube.meta import NamedAfterNode, OwnerReference
from koordweb.kube.nodes import Node
from koordweb.kube.objects import Objects, identity
from koordweb.kube.pods import Pod
from koordweb.kube.policies import ElasticQuota
from koordweb.wording import to_builtins
from tests.engine import builders as b
from tests.engine.random_clusters import RandomCluster
from tests.engine.test_gangs import members
from tests.engine.test_recordings import RECORDINGS, cluster_of, load, offered

OF_PODS = ("pod_requests", "quota_labels", "has_variants")
"""The fields of a ledger that follow from its pods."""


def answers(state):
    explanations = list(explain_all(waiting(state), state))
    return {
        "ledgers": [replace(ledger, manager=None) for ledger in state.ledgers],
        "reclaimed": {name: state.reclaimed(name) for name in state.positions},
        "objects": {identity(found): found for source in state.nodes(state.positions) for found in source.objects},
        "explanations": explanations,
        "quotas": quota_entries(state),
        "gangs": gang_entries(state, explanations),
        "findings": cluster_findings(state),
    }


class Walk:
    """Each operation is done to the state, and in the plainest way to a dictionary of objects."""

    def __init__(self, objects, now, seed):
        self.objects, self.now, self.release = {identity(found): found for found in objects}, now, ""
        self.random, self.state = random.Random(seed), self.anew()

    def anew(self):
        objects = Objects(self.objects.values())
        return ClusterState.of(objects, read_installation(objects, koordinator=self.release), self.now)

    def some(self, test):
        return self.random.choice([found for found in self.objects.values() if test(found)] or [None])

    def put(self, *objects):
        self.objects |= {identity(found): found for found in objects}

    def drop(self, *objects):
        for found in objects:
            del self.objects[identity(found)]

    def apply(self, *objects):
        self.state.apply(*objects)
        self.put(*objects)

    def assume(self):
        pod = self.some(lambda found: isinstance(found, Pod) and found.awaits_node)
        if pod and (profile := profile_named(self.state.installation.scheduler_name(pod), self.state)):
            cycle = run_cycle(CycleState(pod, self.state, profile), skip=["Coscheduling"])
            if cycle.passed:
                self.put(bind(self.state, cycle.state, cycle.passed))
            elif self.state.size:
                self.put(self.state.assume(pod, on=self.random.choice(sorted(self.state.positions))))

    def evict(self):
        if pod := self.some(lambda found: isinstance(found, Pod) and found.node):
            owners = [OwnerReference(kind="ReplicaSet", name="set", controller=True)] * self.random.randint(0, 1)
            self.drop(pod)
            self.put(*self.state.evict(replace(pod, metadata=replace(pod.metadata, owner_references=owners))))

    def add_node(self):
        if node := self.some(lambda found: isinstance(found, Node)):
            name = f"{self.random.choice('amz')}-{self.random.randrange(10**6)}"
            own = (o for o in self.objects.values() if isinstance(o, NamedAfterNode) and o.node == node.name)
            labels = node.metadata.labels | {b.HOST: name}
            self.apply(*(replace(o, metadata=replace(o.metadata, name=name, labels=labels)) for o in own))

    def remove_node(self):
        if node := self.some(lambda found: isinstance(found, Node)):
            self.state.remove_node(node.name)
            self.drop(*(found for found in self.objects.values() if found.node == node.name))

    def delete(self):
        found = self.some(lambda found: True)
        self.state.delete(found)
        self.drop(found)

    def reserve(self):
        if node := self.some(lambda found: isinstance(found, Node)):
            written = node.metadata.annotations | {keys.NODE_RESERVATION: '{"resources":{"cpu":"2"}}'}
            self.apply(replace(node, metadata=replace(node.metadata, annotations=written)))

    def halve_quota(self):
        if quota := self.some(lambda found: isinstance(found, ElasticQuota)):
            self.apply(replace(quota, spec=replace(quota.spec, max=quota.spec.max | {"cpu": "3"})))

    def configure(self):
        settings = {"enable": True, "cpuReclaimThresholdPercent": self.random.randint(40, 90), "degradeTimeMinutes": 1}
        manifests = [b.config_map("slo-controller-config", colocation_config=settings), b.scheduler_config()]
        self.apply(*b.read([self.random.choice(manifests)]))

    def publish(self):
        if node := self.some(lambda found: isinstance(found, Node)):
            figures = {keys.BATCH_CPU: self.random.randint(0, 9000), keys.BATCH_MEMORY: 8 * b.GIB}
            self.state.publish({node.name: figures})
            status = replace(node.status, capacity=node.status.capacity | figures)
            self.put(replace(node, status=replace(status, allocatable=status.allocatable | figures)))

    def upgrade(self):
        self.release = self.random.choice(["v1.5", "v1.6", "v1.7", "v1.8"])
        self.state.judge_as(self.release)

    def step(self):
        often = [self.assume] * 4 + [self.evict, self.add_node] * 2
        rare = [self.remove_node, self.delete, self.reserve, self.halve_quota, self.configure, self.publish]
        self.random.choice([*often, *rare, self.upgrade])()


def walk(seed):
    if seed % 4 == 0:
        generated = RandomCluster(seed, probes=12)
        return Walk(b.read([*generated.objects, *generated.probes]), b.NOW, seed)
    recording = load(random.Random(seed).choice(RECORDINGS))
    cluster, probes = cluster_of(recording), [m for probe in recording["probes"][:10] for m in offered(probe)]
    return Walk([*cluster.objects, *b.read(probes)], cluster.now, seed)


@pytest.mark.parametrize("seed", range(48))
def test_after_any_operations_the_answers_are_those_of_the_resulting_objects(seed):
    steps = walk(seed)
    start, untouched = steps.state.fork(), answers(steps.anew())
    for _ in range(3):
        for _ in range(4):
            steps.step()
        assert answers(steps.state) == answers(steps.anew())
    assert answers(start) == untouched


def verdicts(objects, now, names):
    renamed = [replace(o, metadata=replace(o.metadata, name=names.get(o.name, o.name))) for o in objects]
    state, back = Walk(renamed, now, 0).state, {new: old for old, new in names.items()}
    return {back.get(e.name, e.name): e.verdict for e in explain_all(waiting(state), state, rows=0)}


def with_gangs(seed, chance, sizes):
    generated = RandomCluster(seed, probes=12)
    for number, probe in enumerate(generated.probes):
        (member,) = members(1, gang=f"g{number // 4}", needs=chance.choice([2, 2, 3]))
        probe["metadata"]["annotations"] = member["metadata"]["annotations"]
        probe["spec"] |= {"schedulerName": "koord-scheduler", "volumes": [], "initContainers": []}
        probe["spec"]["containers"] = [b.container(chance.choice(sizes))]
    return b.read([*generated.objects, *generated.probes])


def test_what_is_plainly_blocked_is_blocked_and_that_is_most_of_it():
    found = []
    for seed in range(150):
        state = (
            Walk(with_gangs(seed, random.Random(seed), ["1", "6", "12"]), b.NOW, seed).state
            if seed % 3
            else walk(seed).state
        )
        subjects = waiting(state)
        found += zip(blocked_among(subjects, state.fork()), explain_all(subjects, state, rows=0), strict=True)

    assert {own.verdict for is_plain, own in found if is_plain} == {"blocked"}
    for in_gang in (False, True):
        told = [is_plain for is_plain, own in found if own.verdict == "blocked" and bool(own.gang) == in_gang]
        assert sum(told) > 0.7 * len(told) > 20


@pytest.mark.parametrize("seed", range(40))
def test_renaming_and_reordering_pods_changes_no_verdict(seed):
    objects = with_gangs(seed, chance := random.Random(seed), "113")
    pods = [found.name for found in objects if isinstance(found, Pod)]
    names = dict(zip(pods, chance.sample(pods, len(pods)), strict=True))

    assert verdicts(chance.sample(objects, len(objects)), b.NOW, names) == verdicts(objects, b.NOW, {})


@pytest.mark.parametrize("repelled", ["a", "z"])
def test_a_gang_starts_without_its_repelled_member_whatever_its_name(repelled):
    term = {"topologyKey": b.HOST, "labelSelector": {"matchLabels": {"noisy": "yes"}}}
    hermit = b.pod("hermit", on="a", affinity={"podAntiAffinity": {b.REQUIRED: [term]}})
    gang = members(3, "1", needs=2)
    gang[0]["metadata"] |= {"name": repelled, "labels": {"noisy": "yes"}}

    assert {e.verdict for e in b.Cluster(b.node(), hermit).explain_all(*gang)} == {"fits"}


def test_an_evicted_pod_leaves_its_quota_and_its_gang():
    (member,) = members(1, on="a", labels={keys.QUOTA_NAME: "q"})
    cluster = b.Cluster(b.node(), b.quota("q", "4", "8"), member)
    state = cluster.state.fork()

    state.evict(*cluster.objects.of(Pod))

    (entry,) = (entry for entry in to_builtins(quota_entries(state)) if entry["name"] == "q")
    assert (entry["resources"]["cpu"]["demand"], entry["resources"]["cpu"]["used"]) == (0, 0)
    assert gang_entries(state, []) == []


def test_an_operation_looks_only_at_the_nodes_that_it_touches():
    cluster, seen = b.Cluster(*map(b.node, "bcde"), b.pod("old", on="c")), []

    def pods(ledger):
        seen.append(ledger.name)
        return len(ledger.pods)

    cluster.state.levels(pods)
    seen.clear()
    state = cluster.state.fork()
    state.assume(*b.read([b.pod()]), on="b")
    state.evict(*cluster.objects.of(Pod))
    state.apply(*b.read([b.node("a")]))
    state.remove_node("e")

    assert (state.levels(pods).below(1), seen) == (state.named("acd"), ["a", "b", "c"])


@pytest.mark.parametrize("seed", range(12))
def test_an_index_reads_no_field_but_those_that_it_is_marked_with(seed):
    state = walk(seed).state
    list(explain_all(waiting(state), state))
    marked = {key: read for key in state._indexes if (read := ledgers._read_by(key))}

    def answer(key, ledger):
        found = key[0](ledger, *key[1])
        return list(found) if isinstance(found, Iterator) else found

    assert marked
    for key, read in marked.items():
        kept = {*read.__reduce__()[1], *(OF_PODS if read is ledgers._PODS else ())}
        blanks = {name: object() for name in Ledger.__struct_fields__ if name not in kept}
        for ledger in state.ledgers:
            assert answer(key, replace(ledger, **blanks)) == answer(key, ledger), key
