"""A cluster's findings, and the manifests that several of these tests need."""

import json
import shlex

from koordweb.engine.calculation import calculate
from koordweb.engine.findings import cluster_findings, worst_first
from koordweb.engine.reports.findings import Finding
from koordweb.kube.messages import restored, stored
from tests.engine import builders as b
from tests.support.worded import worded

DAY = 86400


def findings(*manifests, **settings):
    cluster = b.Cluster(*manifests, **{"release": ""} | settings)
    calculation = calculate(cluster.objects, cluster.installation, cluster.now)
    found = worst_first([*calculation.node_findings, *cluster_findings(calculation.state)])
    assert len({(f.code, f.kind, f.namespace, f.name) for f in found}) == len(found)
    assert restored(stored(found), list[Finding]) == found
    return worded(found)


def codes(*manifests, **settings):
    return [found.code for found in findings(*manifests, **settings)]


def only(code, *manifests, **settings):
    found = findings(*manifests, **settings)
    assert [each.code for each in found] == [code]
    return found[0]


def commands(found):
    return [shlex.split(line) for line in found.commands]


def followed(found, manifest):
    """The manifest once the finding's `kubectl annotate` and `kubectl label` commands have been run."""
    changed = json.loads(json.dumps(manifest))
    assert commands(found)
    for _, verb, address, *_, change in commands(found):
        assert address == f"{manifest['kind'].lower()}/{manifest['metadata']['name']}"
        written = changed["metadata"][{"annotate": "annotations", "label": "labels"}[verb]]
        key, is_set, value = change.partition("=")
        if is_set:
            written[key] = value
        else:
            del written[key.removesuffix("-")]
    return changed


def aged(seconds):
    return {"creationTimestamp": b.ago(seconds)}


def machine(name="a", allocatable="16", **options):
    """The node of `builders.topology`."""
    status = {"allocatable": {"cpu": allocatable, "memory": "64Gi", "pods": "110"}}
    return b.node(name, "16", status=status, **options)


def running(name, ready=2, wanted=2, tag="v1.8.0", flags=()):
    written = b.component(name, tag, *flags)
    if name == "koordlet":
        return written | {"kind": "DaemonSet", "status": {"desiredNumberScheduled": wanted, "numberReady": ready}}
    written["spec"]["replicas"] = wanted
    return written | {"status": {"observedGeneration": 1} | ({"readyReplicas": ready} if ready else {})}


def manager_config(colocation=None, **more):
    return b.config_map("slo-controller-config", colocation_config=colocation or {"enable": True}, **more)


def alibaba(**colocation):
    return b.config_map("ack-slo-config", "kube-system", colocation_config={"enable": True} | colocation)
