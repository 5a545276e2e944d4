"""Whatever a field holds, every answer is still given."""

import copy
import json
import random
from datetime import UTC, datetime

import pytest

from koordweb.engine.calculation import account_for, calculate
from koordweb.engine.config.installation import read_installation
from koordweb.engine.explain.pending import explain_all, waiting
from koordweb.engine.findings import cluster_findings, node_findings
from koordweb.engine.remedies import advise_all
from koordweb.engine.reports.gangs import gang_entries
from koordweb.engine.reports.quota_tree import quota_entries
from koordweb.kube.kinds import KINDS
from koordweb.kube.nodes import Node
from koordweb.kube.objects import Objects
from koordweb.sources.demo.cluster import DemoCluster, as_object
from koordweb.wording import to_json

NOW = datetime(2026, 3, 1, tzinfo=UTC)
DEMO = {kind: found for kind in KINDS if (found := list(DemoCluster(4, NOW).manifests(kind, NOW, {})))}
ODD = (None, "", 0, -1, "1e99", 10**30, 1.5, "节点\0", [], {}, True, "9999-12-31T23:59:59-12:00", "ml-research")


def spoil(chance, value):
    """Replaces one value somewhere inside."""
    key = chance.choice(
        [k for k in value if k not in ("kind", "apiVersion")] if isinstance(value, dict) else range(len(value))
    )
    if isinstance(value[key], dict | list) and value[key] and chance.random() < 0.9:
        spoil(chance, value[key])
    else:
        value[key] = copy.deepcopy(chance.choice(ODD))


def answers(manifests):
    objects = Objects(map(as_object, manifests))
    installation = read_installation(objects)
    state = calculate(objects, installation, NOW).state
    subjects = waiting(state)
    explanations = list(explain_all(subjects, state))
    accounts = list(filter(None, (account_for(n, own, installation, NOW) for n, own in objects.by_node.items())))
    advice = list(advise_all(subjects, state))
    spanning = (cluster_findings(state), quota_entries(state), gang_entries(state, explanations))
    to_json((explanations, advice, spanning, [(a.detail(), node_findings(a)) for a in accounts]))

    assert len(accounts) == len(objects.of(Node))
    assert len(explanations) == len(advice) == len(subjects) > 0


@pytest.mark.parametrize("seed", range(10))
def test_spoilt_objects_stop_nothing(seed):
    chance, by_kind = random.Random(seed), json.loads(json.dumps(DEMO))
    for _ in range(25):
        spoil(chance, chance.choice(chance.choice(list(by_kind.values()))))

    answers(manifest for manifests in by_kind.values() for manifest in manifests)


def test_an_absurd_request_under_a_quota_stops_nothing():
    by_kind = json.loads(json.dumps(DEMO))
    [pod] = [pod for pod in by_kind["Pod"] if pod["metadata"]["name"] == "fine-tune-p0"]
    pod["spec"]["containers"][0]["resources"] = {"requests": {"cpu": "1e99"}}

    answers(manifest for manifests in by_kind.values() for manifest in manifests)
