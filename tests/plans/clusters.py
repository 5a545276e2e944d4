"""Seeded clusters to plan on."""

import random

from koordweb.engine.whatif.placing import place
from koordweb.kube import keys
from koordweb.kube.objects import Objects
from tests.engine.builders import (
    HOST,
    REQUIRED,
    ZONE,
    Cluster,
    make,
    metric,
    node,
    pod,
    quota,
    read,
    reservation,
    topology,
)

GANG = "gang.scheduling.koordinator.sh/"
POOL = "pool=big"
_BUSY = {keys.USAGE_THRESHOLDS: {"usageThresholds": {"cpu": 90}}}


def owned(name, cpu=None, memory=None, *, kind="ReplicaSet", meta=None, **options):
    """Its workload has the name up to the last dash."""
    app = name.rpartition("-")[0] or name
    owner = {"apiVersion": "apps/v1", "kind": kind, "name": app, "uid": app, "controller": True}
    options["labels"] = {"app": app} | options.get("labels", {})
    return pod(name, cpu, memory, meta={"ownerReferences": [owner]} | (meta or {}), **options)


def big(name, cpu="8", labels=None, **options):
    return node(name, cpu, labels={"pool": "big"} | (labels or {}), **options)


def gang(count, cpu, *, name="train", minimum=None, annotations=None, **options):
    marks = {GANG + "name": name, GANG + "min-available": str(minimum or count)} | (annotations or {})
    return [owned(f"{name}-{n}", cpu, annotations=marks, **options) for n in range(count)]


def budget(app, allowed, name=None):
    spec, status = {"selector": {"matchLabels": {"app": app}}}, {"disruptionsAllowed": allowed}
    return make("PodDisruptionBudget", name or app, spec=spec, status=status)


def apart(app, key=HOST):
    return {"podAntiAffinity": {REQUIRED: [{"topologyKey": key, "labelSelector": {"matchLabels": {"app": app}}}]}}


def share(percent):
    return {keys.GPU_CORE: str(percent), keys.GPU_MEMORY_RATIO: str(percent)}


def gpu_node(name, cpu, cards, pool="big"):
    offers = share(100 * cards) | {keys.GPU_MEMORY: f"{100 * cards}Gi"}
    card = {"type": "gpu", "health": True, "resources": share(100) | {keys.GPU_MEMORY: "100Gi"}}
    device = make("Device", name, spec={"devices": [card | {"minor": minor} for minor in range(cards)]})
    return [node(name, str(cpu), f"{6 * cpu}Gi", offers=offers, labels={"pool": pool}), device]


def gpu_pod(name, cpu, percent, minors=(), on=None, build=owned):
    held = [{"minor": minor, "resources": share(percent) | {keys.GPU_MEMORY: f"{percent}Gi"}} for minor in minors]
    annotations = {keys.DEVICE_ALLOCATED: {"gpu": held}} if on and held else {}
    asks = share(percent * len(minors)) if minors else {}
    return build(name, str(cpu), f"{4 * cpu}Gi", asks=asks, annotations=annotations, on=on)


def fragmented(seed, nodes, fill, *, members=0, backlog=0):
    """GPU nodes of three sizes, on which workloads have landed at random until `fill` of the cards is taken."""
    chance, manifests, free = random.Random(seed), [], {}
    for number in range(nodes):
        pool, cpu, cards = chance.choices([("big", 96, 8), ("small", 64, 2), ("plain", 64, 0)], (4, 4, 2))[0]
        name = f"node-{number:04}"
        manifests += gpu_node(name, cpu, cards, pool) if cards else [node(name, str(cpu), f"{6 * cpu}Gi")]
        free[name] = [cpu, [100] * cards]

    def workload(number):
        cards, percent = chance.choices([(0, 0), (1, 25), (1, 40), (1, 70), (1, 100), (2, 100)], (3, 2, 2, 2, 9, 1))[0]
        cpu = chance.choice([2, 4, 8, 10, 14, 20])
        return [(f"w{number}-{n}", cpu, cards, percent) for n in range(chance.choice([1, 2, 3, 5]))]

    names, wanted, number = list(free), fill * sum(sum(cards) for _, cards in free.values()), 0
    while wanted > 0 and (number := number + 1) < 10 * nodes:
        pods = workload(number)
        manifests += [budget(f"w{number}", 0)] * (chance.random() < 0.04)
        for name, cpu, count, percent in pods:
            for on in chance.sample(names, min(nodes, 50)):
                room = free[on]
                minors = sorted(range(len(room[1])), key=lambda minor, cards=room[1]: -cards[minor])[:count]
                if room[0] >= cpu and len(minors) == count and all(room[1][minor] >= percent for minor in minors):
                    room[0], wanted = room[0] - cpu, wanted - count * percent
                    room[1] = [left - percent * (minor in minors) for minor, left in enumerate(room[1])]
                    manifests.append(gpu_pod(name, cpu, percent, minors, on, owned if len(pods) > 1 else pod))
                    break
    waiting = (own for n in range(backlog) for own in workload(number + 1 + n))
    for _, (name, cpu, count, percent) in zip(range(backlog), waiting, strict=False):
        manifests.append(gpu_pod(name, cpu, percent, range(count)))
    return manifests + gang(members, "80", asks=share(800))


def constrained(seed, nodes=9, workloads=10):
    """Objects of a cluster that the scheduler has filled, with spread, anti-affinity, pinned CPUs, quotas and more."""
    chance, names = random.Random(seed), [f"n{number}" for number in range(nodes)]
    fixed = [big(name, "16", {ZONE: "xyz"[at % 3]}, annotations=_BUSY) for at, name in enumerate(names)]
    fixed += [*map(topology, names), *map(metric, names), quota("team", "8", "40"), budget("w1", 1), budget("w2", 0)]
    fixed += [
        reservation("held", "4", on=names[0]),
        *(owned(f"agent-{n}", "500m", kind="DaemonSet", on=n) for n in names),
    ]
    cluster = Cluster(*fixed).state
    for number in range(workloads):
        for waiting in read(replicas(chance, f"w{number}", chance.choice([2, 3, 4]), chance.choice("1234"))):
            cluster.apply(waiting)
            # Two nodes at random keep it from being tidy.
            if not place(waiting, cluster, cluster.named(chance.sample(names, 2))):
                cluster.delete(waiting)
    objects = Objects([*cluster.objects, *(found for source in cluster.nodes(names) for found in source.objects)])
    return [running(found) for found in objects]


def running(found):
    if type(found).__name__ == "Pod" and found.node:
        found.status.phase = "Running"
    return found


def replicas(chance, app, count, cpu):
    selector = {"matchLabels": {"app": app}}
    spread = {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": selector}
    rule = chance.choice(
        [
            {},
            {"affinity": apart(app)},
            {"affinity": apart(app, ZONE)},
            {"affinity": apart("w0")},
            {"topologySpreadConstraints": [spread | {"topologyKey": ZONE}]},
            {"topologySpreadConstraints": [spread | {"topologyKey": HOST}]},
            {"labels": {keys.QOS_CLASS: "LSR"}, "priority": 9500},
            {"labels": {keys.QUOTA_NAME: "team"}},
            {"labels": {"app": "owner"}},
        ]
    )
    return [owned(f"{app}-{n}", cpu, "1Gi", **rule) for n in range(count)]
