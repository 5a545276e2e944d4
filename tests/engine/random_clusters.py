"""Seeded clusters that exercise every stock plugin, valid enough for a real API server."""

import random

from tests.engine.builders import HOST, REQUIRED, ZONE, container, make, node, pod

APPS, ZONES, DRIVER = ("web", "db", "cache"), ("x", "y", "z"), "disk.example.com"
_BOUND = {"pv.kubernetes.io/bind-completed": "yes"}


class RandomCluster:
    def __init__(self, seed, probes=40):
        self.random = random.Random(seed)
        self.names = [f"node-{i}" for i in range(self.random.randint(4, 7))]
        self.objects = [found for name in self.names for found in self._node(name)] + self._storage()
        self.objects += [self._pod(f"resident-{i}", self.random.choice(self.names)) for i in range(len(self.names) * 2)]
        self.probes = [self._pod(f"probe-{i}") for i in range(probes)]

    def _maybe(self, chance):
        return self.random.random() < chance

    def _node(self, name):
        choice = self.random.choice
        taints = [{"key": "team", "value": choice("ab"), "effect": choice(["NoSchedule", "PreferNoSchedule"])}]
        driver = {"name": DRIVER, "nodeID": name, "allocatable": {"count": choice([1, 2])}}
        yield make("CSINode", name, spec={"drivers": [driver]})
        yield node(
            name,
            choice(["4", "8", "16"]),
            offers={"pods": choice(["3", "110", "110"]), "example.com/widget": choice("02")},
            labels={ZONE: choice(ZONES)} if self._maybe(0.85) else {},
            taints=taints if self._maybe(0.3) else [],
            unschedulable=self._maybe(0.1),
        )

    def _storage(self):
        def volume(name, storage_class, size, labels=None, affinity=None, claim=None):
            spec = {"capacity": {"storage": size}, "accessModes": ["ReadWriteOnce"], "storageClassName": storage_class}
            spec["csi"] = {"driver": DRIVER, "volumeHandle": name}
            if affinity:
                terms = [{"matchExpressions": [{"key": affinity[0], "operator": "In", "values": [affinity[1]]}]}]
                spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": terms}}
            if claim:
                spec["claimRef"] = {"namespace": "default", "name": claim}
            phase = "Bound" if claim else "Available"
            return make("PersistentVolume", name, labels=labels, spec=spec, status={"phase": phase})

        def claim(name, storage_class, size="1Gi", bound=False, mode="ReadWriteOnce"):
            spec = {"accessModes": [mode], "resources": {"requests": {"storage": size}}}
            spec |= {"storageClassName": storage_class, "volumeName": name if bound else ""}
            return make("PersistentVolumeClaim", name, annotations=_BOUND if bound else {}, spec=spec)

        choice, late = self.random.choice, {"volumeBindingMode": "WaitForFirstConsumer"}
        allowed = [{"matchLabelExpressions": [{"key": ZONE, "values": self.random.sample(ZONES, 2)}]}]
        pool = {"storageClassName": "late", "capacity": "5Gi", "nodeTopology": {"matchLabels": {ZONE: choice(ZONES)}}}
        return [
            make("StorageClass", "now", provisioner=DRIVER),
            make("StorageClass", "late", provisioner=DRIVER, allowedTopologies=allowed, **late),
            make("StorageClass", "local", provisioner="kubernetes.io/no-provisioner", **late),
            make("CSIDriver", DRIVER, spec={"storageCapacity": True}),
            make("CSIStorageCapacity", "pool", **pool),
            volume("near", "now", "1Gi", affinity=(ZONE, choice(ZONES)), claim="near"),
            volume("labelled", "now", "1Gi", labels={ZONE: "x__y"}, claim="labelled"),
            volume("single", "now", "1Gi", claim="single"),
            volume("plain", "now", "1Gi", claim="plain"),
            *(
                volume(f"local-{i}", "local", choice(["1Gi", "9Gi"]), affinity=(HOST, n))
                for i, n in enumerate(self.names)
            ),
            *(claim(name, "now", bound=True) for name in ("near", "labelled", "plain")),
            claim("single", "now", bound=True, mode="ReadWriteOncePod"),
            claim("unbound", "now"),
            claim("late-small", "late"),
            claim("late-large", "late", "9Gi"),
            claim("late-local", "local", "5Gi"),
            claim("late-local-too", "local"),
        ]

    def _term(self):
        selector = {"matchLabels": {"app": self.random.choice(APPS)}}
        return {"topologyKey": self.random.choice([HOST, ZONE]), "labelSelector": selector}

    def _pod(self, name, on=None):
        choice, rate = self.random.choice, 0.3 if on else 1
        claims = ["near", "labelled", "single", "plain"]
        claims += [] if on else ["unbound", "absent", "late-small", "late-large", "late-local", "late-local-too"]
        named = [{"matchFields": [{"key": "metadata.name", "operator": "In", "values": [choice(self.names)]}]}]
        spread = self._term() | {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", "minDomains": choice([1, 4])}
        spread["nodeTaintsPolicy"] = choice(["Honor", "Ignore"])
        mounted = self.random.sample(claims, choice([1, 2]))
        affinities = {
            "nodeAffinity": (0.1, {REQUIRED: {"nodeSelectorTerms": named}}),
            "podAffinity": (0.25, {REQUIRED: [self._term()]}),
            "podAntiAffinity": (0.3, {REQUIRED: [self._term()]}),
        }
        extras = {
            "tolerations": (0.3, [{"key": "team", "operator": "Exists"}]),
            "nodeSelector": (0.2, {ZONE: choice(ZONES)}),
            "topologySpreadConstraints": (0.35, [spread]),
            "initContainers": (0.2, [container("2", name="side", restartPolicy="Always"), container("1", name="init")]),
            "volumes": (0.5 / rate, [{"name": c, "persistentVolumeClaim": {"claimName": c}} for c in mounted]),
        }
        spec = {field: value for field, (chance, value) in extras.items() if self._maybe(chance * rate)}
        spec["affinity"] = {kind: value for kind, (chance, value) in affinities.items() if self._maybe(chance * rate)}
        widgets = {"example.com/widget": "1"} if self._maybe(0.1) else {}
        ports = [{"containerPort": 80, "hostPort": 8080}] if self._maybe(0.25) else []
        cpu = choice(["250m", "1"] if on else ["100m", "1", "3", "7", "12"])
        spec["containers"] = [container(cpu, "1Gi", asks=widgets, limits=widgets, ports=ports)]
        labels = {"app": choice(APPS)}
        return pod(name, on=on, labels=labels, schedulerName="default-scheduler", preemptionPolicy="Never", **spec)
