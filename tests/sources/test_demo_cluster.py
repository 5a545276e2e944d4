from datetime import UTC, datetime, timedelta

import pytest

from koordweb.engine.calculation import calculate
from koordweb.engine.config.installation import read_installation
from koordweb.engine.explain.pending import explain_all, waiting
from koordweb.engine.findings import cluster_findings, unchecked
from koordweb.engine.framework.cycle_state import CycleState
from koordweb.engine.scheduling.binding import bind
from koordweb.engine.scheduling.cycle import run_cycle
from koordweb.kube.kinds import KINDS
from koordweb.kube.meta import Unreadable
from koordweb.kube.objects import Objects
from koordweb.kube.pods import Pod
from koordweb.kube.reservations import Reservation
from koordweb.sources.demo.cluster import DemoCluster, as_object

EPOCH = datetime(2026, 3, 1, 9, 30, tzinfo=UTC)


def demo(nodes=24, now=EPOCH):
    cluster = DemoCluster(nodes, EPOCH)
    objects = Objects(as_object(manifest) for kind in KINDS for manifest in cluster.manifests(kind, now, {}))
    return objects, calculate(objects, read_installation(objects), now)


@pytest.mark.parametrize("nodes", [1, 24, 100])
def test_it_is_a_cluster_that_could_exist(nodes):
    objects, calculation = demo(nodes)

    assert len(calculation.nodes) == nodes
    assert 27 <= sum(bool(pod.node) for pod in objects.of(Pod)) / nodes <= 33
    assert objects.of(Unreadable) == []
    oversold = {node.name for node in calculation.nodes if min(line.free for line in node.resources.values()) < 0}
    assert oversold == {found.name for found in calculation.node_findings if found.code == "batch-oversold"}
    assert len(oversold) <= 1


def test_it_is_still_fresh_a_month_later():
    now = EPOCH + timedelta(days=30)
    objects, calculation = demo(now=now)

    reclaimed = [resource for node in calculation.nodes for resource in node.reclaimed.values()]
    assert sum(resource.state == "computed" for resource in reclaimed) == 23 * 4
    assert all(resource.published == resource.computed for resource in reclaimed)
    assert all(found.deadline is None or found.deadline > now for found in objects.of(Reservation))


def test_it_shows_the_core_behaviours():
    _, calculation = demo()
    nodes = {node.name: node for node in calculation.nodes}
    pending = {found.name: found for found in explain_all(waiting(calculation.state), calculation.state)}

    assert "not enough cpus available" in pending["risk-engine-p0"].summary
    assert [nodes[name].allocatable["cpu"] for name in ("general-0003", "general-0005")] == [27500, 31500]
    assert pending["payments-api-p0"].summary == "0/24 nodes are available: 2 Insufficient cpu by reservation."
    assert nodes["general-0003"].resources["cpu"].reservations == 1000


def findings_of(calculation):
    return [*calculation.node_findings, *cluster_findings(calculation.state)]


@pytest.mark.parametrize("now", [EPOCH, EPOCH.replace(day=2, hour=0, minute=1)])
def test_it_shows_most_findings_while_most_nodes_are_healthy(now):
    _, calculation = demo(now=now)
    findings = findings_of(calculation)

    assert {found.code for found in findings} == {
        *("annotation-ignored", "double-deduction", "metric-stale", "topology-missing", "thresholds-conflict"),
        *("reserved-cpus-pinned", "reserved-cpus-nonexistent", "reserved-cpus-unreported"),
        *("colocation-entry-shadowed", "colocation-setting-ignored", "batch-oversold", "reserved-capacity-oversold"),
        *("reservation-idle", "reservation-never-scheduled", "reservation-expiry-overridden"),
        *("quota-label-unknown", "class-label-mistyped", "be-pod-ordinary-resources", "wrong-scheduler"),
    }
    assert len({found.node for found in findings if found.node}) == 8
    assert unchecked(calculation.state) == []


def test_a_larger_demo_has_no_more_findings():
    small, large = ({(f.code, f.name) for f in findings_of(demo(nodes)[1])} for nodes in (24, 100))
    assert large == small


@pytest.mark.parametrize("minutes", [0, 16, 32, 48])
def test_its_zones_stay_in_step_as_the_load_moves(minutes):
    _, calculation = demo(now=EPOCH + timedelta(minutes=minutes))
    zones = [zone for node in calculation.nodes for resource in node.reclaimed.values() for zone in resource.zones]

    assert [zone.gap_is_normal for zone in zones] == [True] * 22 * 4


@pytest.mark.parametrize("nodes", [24, 60])
def test_one_recorded_message_is_outdated(nodes):
    state = demo(nodes)[1].state
    told = {found.name: found.recorded.agrees for found in explain_all(waiting(state), state) if found.recorded}

    assert told == {"tick-recorder-p0": True, "db-migrate-p0": True, "reindex-p0": False}


def test_a_replica_set_is_named_after_its_pods_template_hash():
    metadata = demo()[0].get(Pod, "payments-api-p0", "payments").metadata

    assert metadata.owner_references[0].name == f"payments-api-{metadata.labels['pod-template-hash']}"


@pytest.mark.parametrize(("nodes", "members"), [(2, 2), (5, 2), (12, 2), (24, 4), (100, 4)])
def test_a_few_moves_would_start_its_training_gang(nodes, members):
    objects, calculation = demo(nodes)
    state = calculation.state
    gang = [pod for pod in waiting(state) if pod.name.startswith("pretrain-")]
    embedders = [pod for pod in objects.of(Pod) if pod.name.startswith("embedder-")]
    assert [found.verdict for found in explain_all(gang, state)] == ["blocked"] * members

    stay = {pod.node for pod in embedders[: members - 1]}
    for replacement in state.evict(*embedders[: members - 1]):
        # The node with five free cards can spare one. The others go where no member will.
        elsewhere = state.everyone & ~state.named(stay | ({"compute-0004"} if members > 2 else set()))
        cycle = run_cycle(CycleState(replacement, state, state.installation.profiles["koord-scheduler"], elsewhere))
        bind(state, cycle.state, cycle.fitting)

    assert [found.verdict for found in explain_all(gang, state)] == ["fits"] * members
