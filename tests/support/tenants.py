"""A cluster that team `shop` shares with others, all of whose names and labels hold a marker."""

from koordweb.kube import keys
from tests.engine import builders
from tests.support import scene
from tests.support.scene import manifest

MARKER = "zq7"
THEIRS = f"{MARKER}-team"
GANG = "gang.scheduling.koordinator.sh/"
HOST = "kubernetes.io/hostname"


def pod(namespace, name, cpu, **more):
    written = scene.pod(name, cpu, **more)
    written["metadata"] |= {"namespace": namespace, "creationTimestamp": "2026-01-01T00:00:00Z"}
    return written


def ours(name, cpu, **more):
    return pod("shop", name, cpu, **more)


def theirs(name, cpu, labels=None, **more):
    written = pod(THEIRS, f"{MARKER}-{name}", cpu, labels={f"{MARKER}-key": f"{MARKER}-app"} | (labels or {}), **more)
    owner = {"apiVersion": "apps/v1", "kind": "StatefulSet", "name": f"{MARKER}-set", "controller": True}
    written["metadata"]["ownerReferences"] = [owner]
    return written


def told(written, message):
    condition = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message}
    return written | {"status": {"phase": "Pending", "conditions": [condition]}}


def avoiding(selector, **term):
    term |= {"labelSelector": selector, "topologyKey": HOST}
    return {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}


def quota(name, namespace, low, high, parent="", **labels):
    labels = {keys.QUOTA + key.replace("_", "-"): text for key, text in (labels | {"parent": parent}).items() if text}
    return manifest("ElasticQuota", name, namespace, labels, spec={"min": {"cpu": low}, "max": {"cpu": high}})


def _gang(name, minimum, *group):
    return {f"{GANG}name": name, f"{GANG}min-available": str(minimum), f"{GANG}groups": list(group)}


def _with_port(written):
    written["spec"]["containers"][0]["ports"] = [{"containerPort": 80, "hostPort": 80}]
    return written


def _quotas():
    org, config = f"{MARKER}-org", builders.scheduler_config(ElasticQuota={"enableCheckParentQuota": True})
    # With the default preemption, which takes victims from any namespace.
    config["data"] = {key: text.replace("name: '*'", "name: Unused") for key, text in config["data"].items()}
    return [
        config,
        scene.node("quotas"),
        quota(org, THEIRS, "6", "6", is_parent="true"),
        quota("shop-quota", THEIRS, "2", "4", org),
        quota(f"{MARKER}-quota", THEIRS, "4", "6", org),
        quota("shop-own", "shop", "1", "1"),
        quota("shop-orphan", "shop", "1", "1", "zq8-org"),
        theirs("in-quota", "6", on="quotas", labels={keys.QUOTA_NAME: f"{MARKER}-quota"}),
        ours("under-parent", "2", labels={keys.QUOTA_NAME: "shop-quota"}),
        ours("over-quota", "2", labels={keys.QUOTA_NAME: "shop-own"}),
        ours("near-miss", "1", labels={keys.QUOTA_NAME: "zq8-quota"}),
    ]


def _gangs():
    short, stuck = (("shop/short", f"{THEIRS}/{MARKER}-absent"), ("shop/stuck", f"{THEIRS}/{MARKER}-stuck"))
    return [
        ours("short-0", "1", annotations=_gang("short", 1, *short)),
        ours("stuck-0", "1", annotations=_gang("stuck", 1, *stuck)),
        theirs("stuck-0", "1", annotations=_gang(f"{MARKER}-stuck", 1, *stuck), nodeSelector={MARKER: MARKER}),
    ]


def manifests():
    selector = {"matchExpressions": [{"key": "app", "operator": "In", "values": ["web", f"{MARKER}-app"]}]}
    their_label = {"matchExpressions": [{"key": "tier", "operator": "Exists"}]}
    return [
        *scene.installation(),
        *(manifest("Namespace", name, labels={"team": name}) for name in ("shop", THEIRS)),
        scene.node("full", "8"),
        *(theirs(f"victim-{n}", "2500m", on="full") for n in range(3)),
        told(
            ours("crowded", "7", only_on="full", priority=1000), f"0/6 nodes are available: {THEIRS}/x is in the way."
        ),
        scene.node("repels"),
        theirs("loner", "1", on="repels", affinity=avoiding(selector, namespaces=["shop"]), labels={"tier": MARKER}),
        ours("repelled", "1", only_on="repels", labels={"app": "web"}),
        ours("avoider", "1", only_on="repels", affinity=avoiding(their_label, namespaceSelector={})),
        _with_port(theirs("listener", "1", on="repels")),
        _with_port(ours("second-listener", "1", only_on="repels")),
        scene.node("reserved", "8"),
        scene.reservation(f"{MARKER}-spare", "6", "reserved", f"{MARKER}-app"),
        scene.reservation(f"{MARKER}-waiting", "99", None, f"{MARKER}-app"),
        ours("beside-reservation", "4", only_on="reserved"),
        scene.node("home"),
        scene.reservation("for-shop", "2", "home", "till"),
        ours("till", "1", on="home", labels={"app": "till"}, annotations=scene.inside("for-shop")),
        ours("typo", "1", on="home", labels={keys.QOS_CLASS: "ls"}),
        theirs("typo", "1", on="home", labels={keys.QOS_CLASS: MARKER}),
        *(make("starting", "1", on="home") | {"status": {"phase": "Pending"}} for make in (ours, theirs)),
        theirs("waiting", "99"),
        *_quotas(),
        *_gangs(),
    ]
