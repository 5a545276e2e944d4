"""Pods with ResourceClaims."""

import random
from collections import Counter
from functools import partial

import pytest

from koordweb.engine.explain.judgement import profile_named
from koordweb.engine.framework.cycle_state import CycleState
from koordweb.engine.scheduling.binding import bind
from koordweb.engine.scheduling.cycle import run_cycle
from koordweb.engine.whatif.definitions import add_copies
from koordweb.kube.dra import ResourceClaim
from koordweb.kube.pods import Pod
from tests.engine import builders as b
from tests.engine.claims import OWN, claim, claimant, device, device_class, devices, exactly, generate, template
from tests.engine.test_cluster_state import Walk, answers
from tests.engine.test_gangs import members
from tests.engine.test_kube_scheduler import once_tried
from tests.support.programs import eventually, program, running

BASE = [b.node("a"), b.node("b"), device_class(), devices("a", 4)]


def place(state, manifest):
    (pod,) = b.read([manifest])
    cycle = run_cycle(CycleState(pod, state, profile_named("koord-scheduler", state)))
    return cycle.fitting and bind(state, cycle.state, cycle.fitting)


def test_kube_scheduler_allocates_where_koordweb_says(control_plane, tmp_path):
    (stored, probes), seen = generate(1, 40, schedulerName="default-scheduler"), Counter()
    stored = [*map(control_plane.create, stored), *(control_plane.create(c) for own, _ in probes for c in own)]
    flags = [f"--kubeconfig={control_plane.kubeconfig()}", "--leader-elect=false", "--secure-port=0"]
    version = control_plane.call("GET", "/version")["gitVersion"]
    with running([program("kube-scheduler"), *flags], tmp_path / "scheduler.log"):
        for _, probe in probes:
            name, cluster = probe["metadata"]["name"], b.Cluster(*stored, api_version=version)
            ours = cluster.explain(probe)
            control_plane.create(probe)
            tried = eventually(partial(once_tried, control_plane, name))
            seen[ours.cause] += 1
            if node := tried["spec"].get("nodeName"):
                assert node in cluster.open_nodes(probe), ours.message
                own = [entry["resourceClaimName"] for entry in probe["spec"]["resourceClaims"]]
                stored = [found for found in stored if found["metadata"]["name"] not in own]
                stored += [tried, *(control_plane.get("ResourceClaim", each, "default") for each in own)]
            else:
                control_plane.delete("Pod", name, "default")
                assert tried["status"]["conditions"][0]["message"].startswith(f"{ours.message} "), (name, ours.headline)
    for found in stored:
        identified = found["kind"], found["metadata"]["name"]
        if found["kind"] == "ResourceClaim":
            control_plane.patch(*identified, {"metadata": {"finalizers": None}}, "default")
        control_plane.delete(*identified, found["metadata"].get("namespace", ""))
    assert min(seen[None], seen["claims-unallocatable"]) >= 8, seen


def test_a_shortage_is_told_in_devices():
    explanation = b.Cluster(*BASE, template("t", exactly(3, f"{OWN}.index > 1"))).explain(
        claimant("p", templates=["t"])
    )

    assert explanation.message == "0/2 nodes are available: 2 cannot allocate all claims."
    assert explanation.headline.endswith("on a, the nearest miss, it is short by 1 gpu.")
    assert explanation.nodes[0].blockers[0].facts == [
        "Request r0 selects 2 devices that the node can reach, of which 2 are free"
    ]


def test_placed_pods_use_up_devices_and_evicted_ones_give_them_back():
    state = b.Cluster(*BASE, template("t", exactly(2))).state.fork()

    first, second, third = (place(state, claimant(name, templates=["t"])) for name in "pqr")
    assert (first.node, second.node, third) == ("a", "a", 0)
    state.evict(first)
    assert place(state, claimant("r", templates=["t"])).node == "a"


def test_a_copy_of_a_node_has_devices_of_its_own():
    state = b.Cluster(*BASE, template("t", exactly(4))).state.fork()
    added = add_copies({"a": 1}, state)
    assert [place(state, claimant(name, templates=["t"])).node for name in "pq"] == ["a", *added]


def test_a_shared_claim_binds_its_pods_to_one_node_until_the_last_has_gone():
    state = b.Cluster(*BASE, devices("b", 4), claim("c", exactly("All"))).state.fork()
    on_b = claimant("r", "c", nodeSelector={b.HOST: "b"})

    sharing = [place(state, claimant("p", "c", nodeSelector={b.HOST: "a"})), place(state, claimant("q", "c"))]
    assert [pod.node for pod in sharing] == ["a", "a"]
    state.evict(sharing[0])
    assert not place(state, on_b)
    state.evict(sharing[1])
    assert place(state, on_b).node == "b"


@pytest.mark.parametrize(("size", "verdict"), [(2, "fits"), (3, "blocked")])
def test_a_gangs_members_compete_for_devices(size, verdict):
    gang = members(size, "1", needs=size)
    for member in gang:
        member["spec"]["resourceClaims"] = [{"name": "gpu", "resourceClaimTemplateName": "t"}]
    assert {e.verdict for e in b.Cluster(*BASE, template("t", exactly(2))).explain_all(*gang)} == {verdict}


def test_pods_of_one_template_are_each_judged_by_the_claim_that_was_made_for_them():
    stored, pods = list(BASE), []
    for name, count in (("p", 1), ("q", 9), ("r", None)):
        status = {"resourceClaimStatuses": [{"name": "c0", "resourceClaimName": f"{name}-x"}]}
        pods.append(claimant(name, templates=["gone"], status=status))
        if count:
            stored.append(claim(f"{name}-x", exactly(count)))
            stored[-1]["metadata"]["ownerReferences"] = [{"kind": "Pod", "name": name, "uid": name, "controller": True}]
    causes = [explanation.cause for explanation in b.Cluster(*stored).explain_all(*pods)]
    assert causes == [None, "claims-unallocatable", "resource-claim-missing"]


def test_only_a_pools_newest_generation_counts():
    newer = devices("a", 1, "newer", generation=2)
    newer["spec"]["pool"]["name"] = "a"
    assert b.Cluster(*BASE, newer, claim("c", exactly(2))).explain(claimant("p", "c")).verdict == "blocked"


@pytest.mark.parametrize(
    ("request_", "more", "options", "said"),
    [
        (exactly(1, f"{OWN}.index % 2 == 0"), [], {}, "CEL that koordweb does not evaluate"),
        (exactly(1, "__import__('os')"), [], {}, "CEL that koordweb does not evaluate"),
        (exactly(1, "(" * 3000 + "true" + ")" * 3000), [], {}, "CEL that koordweb does not evaluate"),
        (exactly(1, f"{OWN}.model.matches('(.*)*x')"), [], {}, "CEL that koordweb does not evaluate"),
        (exactly(1, f"{OWN}.linked"), [], {}, "fails on device gpu.example.com/a/d0"),
        (exactly(adminAccess=True), [], {}, "admin access"),
        (exactly("All"), [devices("b", 33)], {}, "more than 32"),
        (exactly(33), [], {}, "more than 32"),
        (exactly(5), [devices("b", 1, resourceSliceCount=2)], {}, "being updated"),
        (exactly(5), [devices("b", [device(0, taints=[{"key": "k"}])])], {}, "has taints"),
        (exactly(), [], {"release": "v1.7"}, "as Kubernetes 1.34 does"),
        (exactly(), [], {"unread": {"ResourceSlice": "Slices are forbidden."}}, "Slices are forbidden."),
    ],
)
def test_what_is_not_modelled_is_unknown_only_for_pods_with_claims(request_, more, options, said):
    cluster = b.Cluster(*BASE, *more, claim("c", request_), **options)
    claiming, plain = cluster.explain_all(claimant("p", "c"), b.pod("q"))

    assert (claiming.verdict, plain.verdict) == ("unknown", "fits")
    assert said in claiming.unchecked[0]


def test_an_extended_resource_that_a_class_may_serve_is_unknown():
    cluster = b.Cluster(b.node(), device_class(extendedResourceName="example.com/gpu"), api_version="v1.34.0")
    assert cluster.explain(b.pod(asks={"example.com/gpu": 1}, schedulerName="default-scheduler")).verdict == "unknown"


class ClaimWalk(Walk):
    def step(self):
        self.random.choice([self.assume] * 4 + [self.evict, self.evict, self.remove_node, self.add_node])()
        self.drop(*(found for found in self.objects.values() if isinstance(found, ResourceClaim)))
        self.put(*self.state.objects.of(ResourceClaim))


@pytest.mark.parametrize("seed", range(6))
def test_after_any_operations_each_device_has_one_claim_and_the_answers_are_those_of_the_objects(seed):
    stored, probes = generate(seed, 10)
    templated = [claimant(f"t{at}", templates=random.Random(at).choice(["t", "tt"])) for at in range(8)]
    manifests = [*stored, template("t", exactly(2)), *templated, *(m for own, pod in probes for m in (*own, pod))]
    walk, most = ClaimWalk(b.read(manifests), b.NOW, seed), 0
    for _ in range(3):
        for _ in range(8):
            walk.step()
        allocated = [found for found in walk.state.objects.of(ResourceClaim) if found.status.allocation]
        held = [result.id for found in allocated for result in found.status.allocation.devices.results]
        users = [[walk.objects[Pod, ("default", c.name)] for c in found.status.reserved_for] for found in allocated]
        assert len(held) == len(set(held))
        assert all(own and all(pod.node for pod in own) for own in users)
        assert answers(walk.state) == answers(walk.anew())
        most = max(most, len(held))
    assert most
