import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta
from pathlib import Path

import pytest
from django.db import connection
from django.utils import timezone

from koordweb.analysis import bound_pods, memory, rebuilding, recalculation, whatif
from koordweb.analysis.memory import ClusterMemory, memory_of
from koordweb.analysis.models import Analysis
from koordweb.engine.calculation import calculate
from koordweb.engine.explain.advice import Advice
from koordweb.engine.explain.pending import explain_all, waiting
from koordweb.engine.ledger.bound_pods import bound_pod
from koordweb.engine.ledger.build import build_ledger
from koordweb.engine.reports.nodes import NodeAccount
from koordweb.engine.state import cluster_state
from koordweb.engine.state.gangs import gang_named
from koordweb.engine.whatif.simulate import simulate
from koordweb.inventory import bulk_sql, mirror
from koordweb.inventory.inbox import Events
from koordweb.kube import keys
from koordweb.kube.objects import Objects
from koordweb.sources.base import Batch
from koordweb.sources.demo.cluster import as_object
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

        monkeypatch.setattr(rebuilding, "NodeAccount", watched)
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


def test_a_routine_report_enters_a_what_if_at_once_and_other_states_with_the_next_pass(mirrored):
    report = Batch([(as_object(scene.metric("classes", {"web-0": "7"})), True)], "2")
    before = mirrored.results.state().ledger("classes")

    mirrored.writer.write([Events(mirrored.feeds["NodeMetric"], report)], is_routine=True)

    assert (
        ClusterMemory().load(mirrored.cluster, mirrored.results.installation, timezone.now()).ledger("classes")
        == before
    )
    with mirrored.results.steady_state() as steady:
        assert before != steady.ledger("classes")
    assert mirrored.settle().results.state().ledger("classes") == steady.ledger("classes")


@pytest.mark.parametrize("seed", range(6))
def test_a_what_if_and_the_page_after_it_have_the_changes_that_no_pass_has_seen(seed):
    chance, mirrored = random.Random(seed), Mirrored().list([*scene.installation(), *map(scene.node, "bc")]).settle()
    mirrored.results.state()
    mirrored.change(scene.node("a")).change(scene.node("c"), exists=False)
    for _ in range(8):
        mirrored.change(random_manifest(chance), chance.random() > 0.25)

    with mirrored.results.steady_state() as steady:
        states = steady, mirrored.results.state()

    expected = {ledger.name: ledger for ledger in mirrored.settle().results.state().ledgers}
    assert [{ledger.name: ledger for ledger in state.ledgers} for state in states] == [expected] * 2


@pytest.mark.django_db(transaction=True)
def test_a_page_does_not_wait_for_a_what_if_that_catches_up(mirrored, monkeypatch):
    def page():
        with closing(connection):
            return [pod.name for pod in mirrored.results.state().ledger("classes").pods]

    def slow_to_build(source):
        if not seen:
            seen.append(pages.submit(page))
            assert "new" in seen[0].result(30)
        return build_ledger(source)

    seen = []
    mirrored.change(scene.pod("new", "1", on="classes"))
    for module in (memory, cluster_state):
        monkeypatch.setattr(module, "build_ledger", slow_to_build)

    with ThreadPoolExecutor(1) as pages, mirrored.results.steady_state():
        assert seen


def test_a_report_leaves_a_nodes_pods_the_very_same_in_every_process(mirrored):
    memories, installation = (memory_of(mirrored.cluster), ClusterMemory()), mirrored.results.installation

    def ledgers():
        return [own.load(mirrored.cluster, installation, timezone.now()).ledger("classes") for own in memories]

    before = ledgers()
    mirrored.change(scene.metric("classes", {"web-0": "3"})).settle()

    for old, new in zip(before, ledgers(), strict=True):
        assert old.pods is new.pods and old != new


def test_a_known_pod_is_fetched_again_when_its_report_goes_missing():
    def listed(name, metric):
        pod = scene.pod("old", "4", on="a")
        pod["status"]["conditions"] = [
            {"type": "PodScheduled", "status": "True", "lastTransitionTime": "2020-01-01T00:00:00Z"}
        ]
        return Mirrored(name).list([*scene.installation(), scene.node("a"), pod, metric]).settle()

    unmetered, known = scene.metric("a"), listed("known", scene.metric("a", {"old": "1"}))
    metered = known.results.state().ledger("a").load

    found = known.change(unmetered).settle().results.state().ledger("a").load
    assert metered != found == listed("anew", unmetered).results.state().ledger("a").load


@pytest.mark.django_db(transaction=True)
def test_a_report_that_arrives_during_a_what_if_is_not_taken_for_its_effect(mirrored, monkeypatch):
    def report():
        mirrored.change(scene.metric("classes", {"web-0": "7"}))
        connection.close()

    def late(*arguments, **options):
        with ThreadPoolExecutor(1) as sync:
            sync.submit(report).result()
        return simulate(*arguments, **options)

    monkeypatch.setattr(whatif, "simulate", late)
    harmless = {keys.USAGE_THRESHOLDS: {"usageThresholds": {"cpu": 90}}}

    assert whatif.ask(mirrored.results, {"annotations": {"classes": harmless}}).nodes == []


@pytest.mark.django_db(transaction=True)
def test_a_long_log_is_emptied_before_a_what_if_pins_it(mirrored, monkeypatch):
    log = Path(f"{connection.settings_dict['NAME']}-wal")
    monkeypatch.setattr(bulk_sql, "_LONG_LOG_BYTES", log.stat().st_size - 1)

    with mirrored.results.steady_state():
        assert log.stat().st_size == 0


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
