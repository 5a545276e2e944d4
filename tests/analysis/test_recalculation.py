import random
from datetime import timedelta

import pytest
from django.utils import timezone

from koordweb.analysis import bound_pods, recalculation
from koordweb.analysis.memory import memory_of
from koordweb.analysis.models import Analysis
from koordweb.engine.calculation import calculate
from koordweb.engine.explain.advice import Advice
from koordweb.engine.explain.pending import explain_all, waiting
from koordweb.engine.ledger.bound_pods import bound_pod
from koordweb.engine.reports.nodes import NodeAccount
from koordweb.engine.state.gangs import gang_named
from koordweb.inventory import mirror
from koordweb.kube import keys
from koordweb.kube.objects import Objects
from koordweb.wording import to_json
from tests.support import scene
from tests.support.mirrored import Mirrored, stored

pytestmark = pytest.mark.django_db
NODES = ("a", "b", "c")


def random_manifest(chance):
    name, cpu, place = chance.choice(NODES), str(chance.randint(1, 9)), chance.choice((*NODES, None))
    reserved = {keys.NODE_RESERVATION: {"reservedCPUs": f"0-{cpu}"}}
    return chance.choice(
        (
            scene.node(name, annotations=chance.choice(({}, reserved))),
            scene.topology(name, reserved),
            scene.metric(name, {f"pod-{name}": cpu}),
            scene.pod(f"pod-{name}", cpu, on=place, labels={"app": "web"}, annotations=scene.inside("hold-a")),
            scene.pod(f"big-{name}", "12"),
            scene.pod(f"bad-{name}", chance.choice(("lots", "1")), on=place),
            scene.reservation(f"hold-{name}", cpu, place, "web", chance.choice(("Aligned", "Restricted"))),
            scene.colocation_config(cpuReclaimThresholdPercent=50 + int(cpu)),
        )
    )


@pytest.mark.parametrize("seed", range(6))
def test_incremental_results_equal_a_rebuild_from_nothing(seed):
    chance, now = random.Random(seed), timezone.now()
    present = {(m["kind"], m["metadata"]["name"]): m for m in (*scene.installation(), *map(scene.node, NODES))}
    incremental = Mirrored("incremental").list(list(present.values())).settle(now)
    for _ in range(40):
        manifest, exists = random_manifest(chance), chance.random() > 0.25
        incremental.change(manifest, exists)
        present[manifest["kind"], manifest["metadata"]["name"]] = manifest if exists else None
        if chance.random() > 0.4:
            incremental.settle(now)

    rebuilt = Mirrored("rebuilt").list(list(filter(None, present.values())))

    assert stored(incremental.settle(now)) == stored(rebuilt.settle(now))


def test_stored_results_equal_the_engine_on_all_objects_at_once(mirrored):
    results = mirrored.results
    whole = calculate(Objects(mirror.restored(mirror.rows_of(mirrored.cluster))), results.installation, timezone.now())

    subjects = waiting(whole.state)
    assert [row.report for row in results.nodes()] == whole.nodes
    assert to_json([results.explain(subject).advised(Advice()) for subject in subjects]) == to_json(
        list(explain_all(subjects, whole.state))
    )


@pytest.fixture
def watch_rebuilds(monkeypatch):
    """Returns the list to which nodes' names are added as they are rebuilt. `then` is given that list each time."""

    def watch(then=lambda _: None):
        rebuilt = []

        def watched(source, *rest):
            rebuilt.append(source.node.name)
            then(rebuilt)
            return NodeAccount(source, *rest)

        monkeypatch.setattr(recalculation, "NodeAccount", watched)
        return rebuilt

    return watch


def test_only_the_changed_node_is_rebuilt(mirrored, watch_rebuilds):
    rebuilt = watch_rebuilds()

    mirrored.change(scene.pod("new", "1", on="classes")).settle()

    assert rebuilt == ["classes"]


def test_a_pod_is_read_again_only_when_it_or_the_settings_change(mirrored, monkeypatch):
    read = []
    monkeypatch.setattr(bound_pods, "bound_pod", lambda pod, *rest: read.append(pod.name) or bound_pod(pod, *rest))

    mirrored.change(scene.pod("new", "1", on="classes")).change(scene.pod("burstable", "2", on="classes")).settle()
    assert sorted(read) == ["burstable", "new"]

    read.clear()
    mirrored.change(scene.colocation_config(cpuReclaimThresholdPercent=10)).settle()
    assert sorted(read) == ["best-effort", "burstable", "new", "payments-0", "web-0"]


def test_time_alone_makes_a_metric_stale(mirrored):
    mirrored.settle(timezone.now() + timedelta(minutes=16))

    batch = mirrored.results.nodes().get(key="classes").report.reclaimed[keys.BATCH_CPU]
    assert (batch.state, batch.computed) == ("stale", None)


def test_nothing_is_calculated_until_every_kind_is_settled():
    assert Mirrored().trouble("Node", "forbidden").settle().results.analysis is None


def test_results_in_another_format_are_rebuilt_and_never_read(mirrored):
    before = stored(mirrored)
    Analysis.objects.update(format="older", installation_json=b"?")

    assert not mirrored.results.nodes()
    assert stored(mirrored.settle()) == before


def test_a_pass_that_dies_half_way_is_made_good(mirrored, monkeypatch):
    before = stored(mirrored)
    mirrored.change(scene.colocation_config(cpuReclaimThresholdPercent=10))
    with monkeypatch.context() as patched, pytest.raises(ZeroDivisionError):
        patched.setattr(recalculation, "cluster_totals", lambda *_: 1 / 0)
        mirrored.settle()

    assert stored(mirrored.change(scene.colocation_config()).settle()) == before


def test_replicas_share_one_stored_explanation(mirrored):
    for replica in range(3):
        mirrored.change(scene.pod(f"replica-{replica}", "100"))

    replicas = mirrored.settle().results.pending().filter(name__startswith="replica")

    assert (len(replicas), len({row.equivalence_key for row in replicas})) == (3, 1)


@pytest.mark.parametrize(("few", "in_first_pass"), [(20, 2), (1, 3)])
def test_a_change_during_a_pass_is_rebuilt_once(mirrored, monkeypatch, watch_rebuilds, few, in_first_pass):
    def change_both(rebuilt):
        for node in ("classes", "system-qos") if len(rebuilt) == 1 else ():
            mirrored.change(scene.pod(f"late-on-{node}", "1", on=node))

    monkeypatch.setattr(recalculation, "_NODES_PER_CHUNK", 1)
    monkeypatch.setattr(recalculation, "_FEW_NODES", few)
    monkeypatch.setattr(recalculation, "monotonic", lambda: 0)
    rebuilt = watch_rebuilds(change_both)
    mirrored.change(scene.pod("a", "1", on="classes")).change(scene.pod("b", "1", on="system-qos")).settle()
    assert len(rebuilt) == in_first_pass

    mirrored.settle()
    assert rebuilt == ["classes", "system-qos", "classes"]


def test_a_new_pod_is_explained_before_a_long_pass_ends(mirrored, monkeypatch, watch_rebuilds):
    listed = []
    watch_rebuilds(lambda _: listed.append(mirrored.results.pending().filter(name="new").exists()))
    monkeypatch.setattr(recalculation, "_LONGEST_UNEXPLAINED_SECONDS", -1)

    mirrored.change(scene.pod("a", "1", on="classes")).change(scene.pod("new", "1")).settle()

    assert listed == [True]


def test_a_pod_that_is_bound_after_its_ledger_was_stored_counts_once():
    gang = {"gang.scheduling.koordinator.sh/name": "g", "gang.scheduling.koordinator.sh/min-available": "4"}
    mirrored = Mirrored().list([scene.node("a"), *(scene.pod(f"g-{i}", "1", annotations=gang) for i in range(4))])
    mirrored.settle()
    earlier = mirrored.results.state()
    for name in ("g-0", "g-1"):
        mirrored.change(scene.pod(name, "1", on="a", annotations=gang))

    later = memory_of(mirrored.cluster).load(mirrored.cluster, earlier.installation, earlier.now)
    earlier.apply(next(earlier.nodes(["a"])).node)

    for state, bound in ((later, 2), (earlier, 0)):
        found = gang_named(state, "default/g")
        assert (found.present, found.bound) == (4, bound)
