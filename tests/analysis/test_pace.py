"""A cluster so large that passes leave some work for later. The clock moves only when a test moves it."""

import pytest
from django.utils import timezone

from koordweb.analysis import bound_pods, catching_up, memory, pace, verdicts
from koordweb.analysis.memory import ClusterMemory, memory_of
from koordweb.engine.ledger.bound_pods import bound_pod
from koordweb.inventory.inbox import Events, Page
from koordweb.kube import keys
from koordweb.sources.base import Batch
from koordweb.sources.demo.cluster import as_object
from koordweb.sources.feeds import feeds_for
from tests.support import scene
from tests.support.mirrored import Mirrored, stored

pytestmark = pytest.mark.django_db
NAMES = [f"node-{number}" for number in range(6)]
MANIFESTS = [*scene.installation(), *map(scene.node, NAMES), *map(scene.metric, NAMES), scene.pod("huge", "100")]


class Large:
    def __init__(self, monkeypatch):
        self.seconds, self.now, self.changes = 1000.0, timezone.now(), []
        monkeypatch.setattr(pace, "monotonic", lambda: self.seconds)
        for name, value in {"CHEAP_SECONDS": -1, "SHARE": 1e-9, "ROUTINE_SHARE": 1e-9}.items():
            monkeypatch.setattr(pace, f"_{name}", value)
        self.mirrored = Mirrored().list(MANIFESTS).settle(self.now)

    def make_pass(self, *manifests, after=0.0):
        self.seconds += after
        for manifest in manifests:
            self.mirrored.change(manifest)
        self.changes += manifests
        self.mirrored.writer.heartbeat()
        return self.mirrored.make_pass(self.now)

    def report(self, metric):
        self.changes.append(metric)
        events = Events(self.mirrored.feeds["NodeMetric"], Batch([(as_object(metric), True)], "2"))
        self.mirrored.writer.write([events], is_routine=True)

    def pending(self, name):
        return self.mirrored.results.pending().get(name=name).explanation

    def is_whole(self):
        """Whether the results claim the last revision, and are those of a cluster that is new."""
        results, anew = self.mirrored.results, Mirrored("anew").list([*MANIFESTS, *self.changes]).settle(self.now)
        return results.analysis.revision == results.cluster.revision and stored(self.mirrored) == stored(anew)


@pytest.fixture
def large(monkeypatch):
    return Large(monkeypatch)


def test_each_new_verdict_is_stored_by_the_pass_that_finds_it(large):
    large.make_pass(scene.pod("big", "40"))
    assert large.pending("big").verdict == "blocked"

    generation = large.mirrored.results.analysis.generation
    large.make_pass(scene.node("roomy", "64"))
    assert large.pending("big").verdict == "fits"
    assert large.mirrored.results.analysis.generation != generation, "the pod's own page would lag behind the list"

    large.make_pass(scene.pod("filler", "30", on="roomy"))
    assert large.pending("big").verdict == "blocked"
    assert large.make_pass() is None and large.is_whole()


def test_while_changes_keep_coming_every_explanation_has_its_turn_within_a_cycle(large):
    assert large.make_pass(scene.node("one-more")) is not None
    assert large.pending("huge").total_nodes == 6
    assert large.mirrored.results.analysis.revision < large.mirrored.results.cluster.revision

    for number in range(5):
        large.make_pass(scene.pod(f"small-{number}", "1", on="node-0"), after=1)

    results = large.mirrored.results
    assert (large.pending("huge").total_nodes, results.analysis.totals.nodes) == (7, 7)
    assert (results.cluster.synced_at - results.as_of).total_seconds() == 5


def test_where_nodes_crowd_in_verdicts_go_first_and_the_age_of_the_results_says_so(large, monkeypatch):
    large.make_pass(scene.pod("big", "10"))
    memory_of(large.mirrored.cluster).pace.nodes = 2
    monkeypatch.setattr(catching_up, "_MOST_HELD_LEDGERS", 3)

    assert large.make_pass(*(scene.pod(f"on-{name}", "10", on=name) for name in NAMES), after=60) == 0
    results = large.mirrored.results
    with monkeypatch.context() as patched:
        patched.delattr(memory, "build_ledger")
        elsewhere = ClusterMemory().load(results.cluster, results.installation, large.now)

    assert large.pending("big").verdict == "blocked"
    assert [ledger.free("cpu") for ledger in elsewhere.ledgers] == [6000] * 6
    assert sorted(row.free_cpu for row in results.nodes()) == [6000] * 2 + [16000] * 4
    assert results.as_of < results.cluster.synced_at
    assert large.make_pass() is None and large.is_whole()


def test_a_node_that_only_reported_is_not_starved_by_those_whose_pods_change(large):
    memory_of(large.mirrored.cluster).pace.nodes = 4
    before = large.mirrored.results.nodes().get(key="node-0").report.computed[keys.BATCH_CPU]
    large.report(scene.metric("node-0", {"gone": "3"}))

    large.make_pass(*(scene.pod(f"on-{name}", "1", on=name) for name in NAMES[1:]))

    assert large.mirrored.results.nodes().get(key="node-0").report.computed[keys.BATCH_CPU] < before


def test_reports_reach_their_nodes_at_once_and_the_sums_after_a_rest(large):
    def batch_cpu():
        results = large.mirrored.results
        listed = sum(row.report.computed[keys.BATCH_CPU] for row in results.nodes())
        return listed, results.analysis.totals.computed[keys.BATCH_CPU].amount

    before, _ = batch_cpu()
    large.report(scene.metric("node-0", {"gone": "3"}))

    rest = large.make_pass(after=2)
    assert (rest, batch_cpu()) == (13, (before - 3000, before))
    assert large.mirrored.results.analysis.revision < large.mirrored.results.cluster.revision
    assert large.make_pass(after=rest) is None and large.is_whole()


def test_a_pod_does_not_wait_for_the_rest_that_reports_get(large):
    large.report(scene.metric("node-0", {"gone": "3"}))

    large.make_pass(scene.pod("new", "1"))

    assert large.pending("new").verdict == "fits"


def test_new_settings_are_never_hurried(large):
    assert large.make_pass(scene.colocation_config(cpuReclaimThresholdPercent=10)) is None
    assert large.is_whole()


def test_a_change_that_joins_a_pass_costs_no_second_one(large, monkeypatch):
    rebuild = catching_up.rebuild_until_pressed

    def overtaken(*arguments, **options):
        large.changes.append(late := scene.pod("late", "1", on="node-1"))
        large.mirrored.change(late)
        return rebuild(*arguments, **options)

    with monkeypatch.context() as patched:
        patched.setattr(catching_up, "rebuild_until_pressed", overtaken)
        large.make_pass(scene.pod("first", "1", on="node-0"), after=60)
    assert large.mirrored.results.analysis.revision < large.mirrored.results.cluster.revision

    with monkeypatch.context() as patched:
        patched.delattr(verdicts, "explain_all")
        assert large.make_pass() is None
    assert large.is_whole()


def test_a_busy_machine_gets_fewer_nodes_a_pass_and_a_quick_one_more():
    slow, quick = pace.Pace(), pace.Pace()
    for _ in range(10):
        slow.rebuilt(slow.nodes, slow.nodes * 0.005, 0.4)
        quick.rebuilt(quick.nodes, quick.nodes * 0.002, 0.15)

    assert slow.nodes == 40 and 140 <= quick.nodes <= 150


def test_pods_are_read_while_their_list_goes_on_and_only_once(monkeypatch):
    pods = [scene.pod(f"pod-{number}", "1", on=name) for number, name in enumerate(NAMES)]
    pods.append(scene.pod("typo", "1", on="node-0", labels={keys.QOS_CLASS: "be"}))
    changed, now, read = scene.pod("pod-0", "2", on="node-0"), timezone.now(), []
    anew = stored(Mirrored("anew").list([*MANIFESTS, *pods, changed]).settle(now))
    monkeypatch.setattr(bound_pods, "bound_pod", lambda pod, *rest: read.append(pod.name) or bound_pod(pod, *rest))
    mirrored = Mirrored()
    for feed in feeds_for():
        kind = feed.kind.name
        own = [(as_object(m), True) for m in (*MANIFESTS, *pods) if m["kind"] == kind and not feed.optional]
        mirrored.writer.write([Page(feed, Batch(own, "" if kind == "Pod" else "1"), first=True)])

    assert mirrored.settle(now).results.analysis is None and len(read) == len(pods)
    mirrored.writer.write([Page(mirrored.feeds["Pod"], Batch([], "1"), first=False)])

    assert stored(mirrored.change(changed).settle(now)) == anew
    assert read[len(pods) :] == ["pod-0"] and "class-label-mistyped" in [found.code for found in anew["findings"]]
