import json

import pytest

from koordweb.cli.main import main
from koordweb.kube import keys
from tests.engine.builders import NOW, ago, node, pod


@pytest.fixture
def analyze(tmp_path, capsys, monkeypatch):
    def run(*items, options=()):
        dump = tmp_path / "dump.json"
        dump.write_text(json.dumps({"kind": "List", "items": items}))
        assert main(["analyze", str(dump), "--at", NOW.isoformat(), *options]) == 0
        return capsys.readouterr().out

    monkeypatch.setenv("COLUMNS", "200")
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    return run


def told(message):
    return {
        "conditions": [{"type": "PodScheduled", "status": "False", "message": message, "lastTransitionTime": ago(600)}]
    }


def test_pods_are_grouped_by_cause_with_the_recorded_message_beside_ours(analyze):
    status = told("0/1 nodes are available: 1 Insufficient cpu.")
    items = [node(), *(pod(f"big-{i}", "9", status=status) for i in range(6)), pod("small", "1")]
    text = analyze(*items)
    expected = [
        "7 pending: 6 blocked, 0 unknown, 1 fits",
        "6 of 6 recorded scheduler messages agree",
        "Blocked: no node has room for its requests (insufficient-resource), 6 pending",
        "default/big-3 and 2 more",
        "a: Insufficient cpu (cpu: asked 9 cores, free 8 cores, short 1 core)",
        "The scheduler said 10 min ago (agrees)",
        "Fits now, 1 pending",
    ]
    assert [text.index(line) for line in expected] == sorted(text.index(line) for line in expected)
    assert json.loads(analyze(*items, options=["-o", "json"]))["agreement"] == {"compared": 6, "agreeing": 6}


def test_a_pod_that_cannot_be_read_is_not_taken_for_nothing_pending(analyze):
    def opening(*items):
        return analyze(node(), *items).splitlines()[0].partition("; ")[2]

    bound = pod("bound", "two")
    bound["spec"]["nodeName"] = "a"

    assert opening(pod("bad", "two")) == "1 that may be pending could not be read"
    assert opening(pod("bad", "two"), pod("big", "9")).endswith("; 1 more that may be pending could not be read")
    assert opening(bound) == "nothing pending"


def test_no_control_character_reaches_the_terminal(tmp_path, capsys):
    odd = "\x1b[2J\x9b\u202e\u2066\u200f"
    tainted = node()
    tainted["spec"] = {"taints": [{"key": f"k{odd}", "value": odd, "effect": "NoSchedule"}]}
    dump = tmp_path / f"{odd}.json"
    dump.write_text(json.dumps([tainted, pod("p", "1", status=told(odd)), pod("bad", odd), {"kind": odd}]))

    assert [main(["analyze", str(dump)]), main(["analyze", f"{dump}-gone"])] == [0, 2]
    printed = capsys.readouterr()
    for text in printed:
        assert text.replace("\n", "").isprintable() and r"\u202e" in text


def test_cluster_text_stays_text(analyze):
    text = analyze(node(), pod(cpu="9", status=told("[bold]节点[/bold] :smile: \x1b[2J\nforged")))
    assert r"[bold]节点[/bold] :smile: \x1b[2J\nforged" in text
    assert "\x1b" not in text


def test_advice_is_an_alternative_only_after_other_advice(analyze):
    text = analyze(node(), pod("p", asks={"nvidia.com/gpu": "1"}, schedulerName="default-scheduler"))

    assert "Fix:" not in text and "Or:" not in text
    assert "Or: Add a node" in analyze(node(), pod("p", "9"))


def test_batch_resources_go_by_their_plain_names(analyze):
    def asking(resource):
        return analyze(node(offers={keys.BATCH_CPU: "1000"}), pod("p", asks={resource: "2000"}))

    assert "it asks for 2 cores of batch CPU" in asking(keys.BATCH_CPU)
    assert "(batch CPU: asked 2 cores" in asking(keys.BATCH_CPU)
    assert "no node offers mid CPU" in asking(keys.MID_CPU)


def test_a_shortage_of_gpus_is_given_once_whatever_their_names(analyze):
    def cards(count):
        return {"nvidia.com/gpu": f"{count}", keys.GPU_CORE: f"{count}00", keys.GPU_MEMORY_RATIO: f"{count}00"}

    text = analyze(node(offers=cards(2)), pod("p", asks=cards(4), schedulerName="default-scheduler"))

    assert text.count("asked 4 GPUs, free 2 GPUs, short 2 GPUs") == 1
