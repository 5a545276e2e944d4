"""The running pods that an upgrade names are those that judging every workload would name."""

import random
from itertools import permutations

import pytest

from koordweb.engine.state.cluster_state import ClusterState
from koordweb.engine.state.deadline import never
from koordweb.engine.whatif.upgrade import refused_if_recreated
from koordweb.engine.whatif.vouching import Vouching
from koordweb.kube import keys
from koordweb.kube.objects import Objects
from tests.engine import builders as b
from tests.engine.test_conversion import NAMES, state_of
from tests.engine.test_recordings import RECORDINGS, cluster_of, load


def upgraded(state, release):
    after = state.fork()
    after.judge_as(release)
    return refused_if_recreated(state, after, never)


def assert_same_without_vouching(objects, now, pairs, monkeypatch):
    states = {name: state_of(objects, name, now) for name in NAMES}
    quickly = [upgraded(states[old], new) for old, new in pairs]
    with monkeypatch.context() as patch:
        patch.setattr(Vouching, "covers", lambda *_: False)
        assert quickly == [refused_if_recreated(states[old], states[new], never) for old, new in pairs]
    return quickly


def busy_cluster(chance):
    """Its nodes are near their thresholds, so that what a release estimates decides who fits."""
    yield b.make(
        "ClusterColocationProfile", "pinning", spec={"selector": {"matchLabels": {"app": "pin"}}, "qosClass": "LSE"}
    )
    shunned = {"topologyKey": b.ZONE, "labelSelector": {"matchLabels": {"app": "shunned"}}}
    for name, used in (("a", "9"), ("b", "10"), ("c", "4")):
        yield from (b.node(name, "16", offers={"memory": "999Gi"}, labels={b.ZONE: name}), b.metric(name, used))
    yield b.pod("hermit", on="c", affinity={"podAntiAffinity": {b.REQUIRED: [shunned]}})
    yield b.node("spare", labels={b.ZONE: "spare"}, unschedulable=True)
    sidecar = [b.container("100m", name="side", restartPolicy="Always")]
    for number in range(16):
        extra = chance.choice([{}, {}, {}, {"nodeSelector": {b.ZONE: "a"}}, {"initContainers": sidecar}])
        labels = {"app": chance.choice([f"app-{number}", "shunned", "pin"])}
        labels |= chance.choice([{}, {}, {}, {keys.QOS_CLASS: "LSR"}])
        limits = chance.choice([{}, {}, {"cpu": chance.choice("39")}])
        cpu = chance.choice(["200m", "1", "1500m", "2", "3"])
        yield b.pod(f"p{number}", cpu, "1Gi", on="spare", labels=labels, limits=limits, priority=9000, **extra)


@pytest.mark.parametrize("seed", range(2))
def test_vouching_hides_no_refusal_between_any_two_releases(seed, monkeypatch):
    objects = Objects(b.read(busy_cluster(random.Random(seed))))

    assert any(assert_same_without_vouching(objects, b.NOW, list(permutations(NAMES, 2)), monkeypatch))


@pytest.mark.parametrize("seed", range(12))
def test_vouching_hides_no_refusal_on_recorded_clusters(seed, monkeypatch):
    cluster, pair = cluster_of(load(random.Random(seed).choice(RECORDINGS))), list(permutations(NAMES, 2))[seed]

    assert_same_without_vouching(cluster.objects, cluster.now, [pair], monkeypatch)


def replicas_with_sidecars(fetched, gone=()):
    owned = {"ownerReferences": [{"kind": "ReplicaSet", "name": "web", "controller": True}]}
    sidecar = [b.container(name="proxy", restartPolicy="Always")]
    pods = (b.pod(f"web-{name}", "1", on=name, meta=owned, initContainers=sidecar) for name in "abc")
    objects = Objects(b.read([*map(b.node, "abc"), *pods]))
    states = [state_of(objects, release) for release in ("v1.8", "v1.7")]

    def lookup(names):
        fetched.update(names)
        return Objects(found for found in objects if found.name not in gone).by_node

    return [ClusterState(own.ledgers, own.objects, own.installation, b.NOW, lookup) for own in states]


def test_only_the_node_of_a_workloads_first_pod_is_fetched():
    (refused,) = refused_if_recreated(*replicas_with_sidecars(fetched := set()), never)

    assert (refused.name, refused.pods, fetched) == ("web-a", 3, {"a"})


def test_a_pod_that_has_gone_since_the_ledgers_were_read_does_not_hide_its_workload():
    (refused,) = refused_if_recreated(*replicas_with_sidecars(set(), gone=["web-a"]), never)

    assert refused.name == "web-b"
