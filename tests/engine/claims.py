"""Manifests for dynamic resource allocation, and seeded random clusters of them."""

import random

from tests.engine import builders as b

DRIVER = "gpu.example.com"
OWN, SIZE = f"device.attributes['{DRIVER}']", f"device.capacity['{DRIVER}'].memory"
SELECTORS = [
    f"{OWN}.model == 'A100'",
    f'!({OWN}["model"] in ["T4", "A100"]) || {OWN}.index >= 2',
    f"{OWN}.model.lowerAscii().matches('^.*100$') && !{OWN}.spare",
    f"{OWN}.model.startsWith('H') || {OWN}.model.endsWith('4') // not the A100\n",
    f"{SIZE}.compareTo(quantity('40Gi')) >= 0",
    f"{SIZE}.isLessThan(quantity('42G')) || {SIZE} == quantity('81920Mi')",
    f"{OWN}.firmware.isGreaterThan(semver('1.10.0-rc.9'))",
    f"cel.bind(own, {OWN}, own.firmware.minor() == 9 || own.index != 0)",
    f"has({OWN}.linked) && {OWN}.linked",
    f"{OWN}.linked && 'linked' in {OWN}",
    "device.attributes['bus.example.com'].root == 1 && !has(device.attributes['other.example.com'].root)",
    f"{OWN}.spare != 0 && {OWN}.index < 2",
]


def selectors(*expressions):
    return [{"cel": {"expression": expression}} for expression in expressions]


def device_class(name="gpu", driver=DRIVER, **spec):
    return b.make("DeviceClass", name, spec={"selectors": selectors(f"device.driver == '{driver}'")} | spec)


def device(index, model="A100", firmware="1.9.0", **more):
    attributes = {
        "index": {"int": index},
        "model": {"string": model},
        "spare": {"bool": index == 3},
        "firmware": {"version": firmware},
        "bus.example.com/root": {"int": index // 2},
    } | ({"linked": {"bool": True}} if index % 2 else {})
    memory = {"T4": "16Gi", "A100": "40Gi", "H100": "80Gi"}[model]
    return {"name": f"d{index}", "attributes": attributes, "capacity": {"memory": {"value": memory}}} | more


def devices(on, listed, name=None, driver=DRIVER, **pool):
    """`on` is a node's name, or the fields that choose the nodes."""
    name, reach = name or on, {"nodeName": on} if isinstance(on, str) else on
    pool = {"name": name, "generation": 1, "resourceSliceCount": 1} | pool
    listed = list(map(device, range(listed))) if isinstance(listed, int) else listed
    return b.make("ResourceSlice", name, spec={"driver": driver, "pool": pool, "devices": listed} | reach)


def exactly(count=1, *expressions, of="gpu", **more):
    amount = {"allocationMode": "All"} if count == "All" else {"count": count}
    return {"deviceClassName": of, "selectors": selectors(*expressions)} | amount | more


def asking(*requests, **more):
    """A list is a request's alternatives."""
    written = (
        {"firstAvailable": [own | {"name": f"s{at}"} for at, own in enumerate(r)]}
        if isinstance(r, list)
        else {"exactly": r}
        for r in requests
    )
    return {"devices": {"requests": [own | {"name": f"r{at}"} for at, own in enumerate(written)]} | more}


def claim(name, *requests, **more):
    return b.make("ResourceClaim", name, spec=asking(*requests, **more))


def template(name, *requests, **more):
    return b.make("ResourceClaimTemplate", name, spec={"spec": asking(*requests, **more)})


def claimant(name, *claims, templates=(), **options):
    sources = [{"resourceClaimName": own} for own in claims] + [{"resourceClaimTemplateName": t} for t in templates]
    return b.pod(name, resourceClaims=[own | {"name": f"c{at}"} for at, own in enumerate(sources)], **options)


def generate(seed, count, **options):
    """The cluster's objects, and pods that each come after the claims that they are the first to name."""
    chance = random.Random(seed)
    nodes = [b.node(f"n{at}", labels={b.ZONE: "xy"[at % 2]}) for at in range(8)]
    zone = {"nodeSelectorTerms": [{"matchExpressions": [{"key": b.ZONE, "operator": "In", "values": ["x"]}]}]}
    stored = [*nodes, device_class(), device_class("link", "link.example.com")]
    stored.append(devices({"nodeSelector": zone}, 5, "links", "link.example.com"))
    for at in range(7):
        model, firmware = chance.choice(["T4", "A100", "H100"]), chance.choice(["1.9.0", "1.10.0-rc.10", "1.10.0-rc.2"])
        stored.append(devices(f"n{at}", [device(index, model, firmware) for index in range(chance.choice([2, 4, 6]))]))

    def request():
        if chance.random() < 0.15:
            return exactly(of=chance.choice(["link", "link", "link", "absent"]))
        return exactly(chance.choice([1, 1, 1, 2, 3, 5, "All"]), *chance.sample(SELECTORS, chance.choice([0, 1, 1, 2])))

    probes, names = [], []
    for number in range(count):
        claims = []
        for at in range(chance.choice([1, 1, 1, 2])):
            requests = [
                [request(), request()] if chance.random() < 0.2 else request() for _ in chance.choice(["a", "ab"])
            ]
            constraints = [{"matchAttribute": "bus.example.com/root"}] * (
                chance.random() < 0.4 and "All" not in str(requests)
            )
            claims.append(claim(f"c{number}-{at}", *requests, constraints=constraints))
        own = [found["metadata"]["name"] for found in claims]
        if names and chance.random() < 0.25:
            claims, own = claims[1:], [chance.choice(names), *own[1:]]
        names += own
        confined = {b.ZONE: chance.choice("xy")} if chance.random() < 0.3 else {}
        probes.append((claims, claimant(f"p{number}", *own, nodeSelector=confined, **options)))
    return stored, probes
