"""The answers of the real koord-scheduler and koord-manager, recorded on generated clusters."""

import gzip
import json
import re
from datetime import datetime
from pathlib import Path

import pytest

from koordweb.kube import keys
from tests.engine.builders import Cluster

RECORDINGS = sorted((Path(__file__).parents[1] / "recordings").glob("*/*.json.gz"))


def load(path):
    return json.loads(gzip.decompress(path.read_bytes()))


def cluster_of(recording, items=None):
    return Cluster(*items or recording["cluster"]["items"], release="", now=datetime.fromisoformat(recording["at"]))


def pieces(text):
    """Go's maps leave the order of reasons to chance, and a quota's figures depend on the scheduler's history."""
    text = re.sub(r", (runtime|min): .* exceedDimensions: \[(.*?)\]", lambda m: f", {sorted(m[2].split())}", text)
    return sorted(filter(None, (piece.strip(" .") for piece in re.split(r"[,.:] ", text))))


def offered(probe):
    return probe.get("gang") or [probe["object"]]


def test_every_release_has_recordings():
    assert {path.parent.name for path in RECORDINGS} == {"v1.5", "v1.6", "v1.7", "v1.8"}


@pytest.mark.parametrize("path", RECORDINGS, ids=lambda path: f"{path.parent.name}/{path.name.partition('.')[0]}")
def test_koordweb_gives_the_recorded_answers(path):
    recording = load(path)
    cluster = cluster_of(recording)
    assert cluster.installation.scheduler.release.name == path.parent.name
    for name, expected in recording["nodes"].items():
        report = cluster.nodes[name]
        ours = {"allocatable": report.allocatable, "computed": report.computed}
        ours["cpus"] = report.cpus and {"reserved": report.cpus.reserved, "free": report.cpus.free}
        for part, figures in expected.items():
            assert {key: ours[part][key] for key in figures} == figures, f"{name}: {part}"
        zones = [zone for resource in keys.BATCH.values() for zone in report.reclaimed[resource].zones]
        assert all(zone.computed == zone.published for zone in zones), f"{name}: {zones}"
    for probe in recording["probes"]:
        explanations = cluster.explain_all(*offered(probe))
        if "gang" in probe:
            assert {e.verdict for e in explanations} == {"fits" if probe["starts"] else "blocked"}
        else:
            assert_same_answer(probe, explanations[0])


def assert_same_answer(probe, ours):
    rows = {row.name: row for row in ours.nodes}
    assert ours.verdict == ("fits" if any(answer["fits"] for answer in probe["nodes"].values()) else "blocked"), (
        ours.name
    )
    for name, answer in probe["nodes"].items():
        row, where = rows[name], f"{ours.name} on {name}"
        assert row.fits == answer["fits"], where
        if "devices" in answer:
            assert row.devices == answer["devices"], where
        if "scores" in answer:
            assert {plugin: score for plugin, score in row.scores.items() if score} == answer["scores"], where
        if "reason" in answer:
            assert (row.plugin, pieces(", ".join(row.reasons))) == (answer["plugin"], pieces(answer["reason"])), where
        elif "message" in answer:
            assert row.stage == "Reserve", where
            assert all(reason in answer["message"] for reason in row.reasons), where
    if "message" in probe:
        assert pieces(ours.message) == pieces(probe["message"].partition("preemption: ")[0].rstrip(", ")), ours.name
    if "summary" in probe:
        assert ours.summary == probe["summary"], ours.name
    if "preempts" in probe:
        assert ours.preemption.helps == probe["preempts"], ours.name


@pytest.mark.parametrize(
    "path", [path for path in RECORDINGS if path.name == "mixed-001.json.gz"], ids=lambda p: p.parent.name
)
def test_a_real_message_is_recognised_as_agreeing(path):
    recording = load(path)
    cluster, refused = cluster_of(recording), [p for p in recording["probes"] if "message" in p]
    for probe in refused:
        condition = {"type": "PodScheduled", "status": "False", "message": probe["message"]}
        probe["object"]["status"] = {"conditions": [condition]}
    assert refused
    assert [cluster.explain(p["object"], rows=0).recorded.agrees for p in refused] == [True] * len(refused)
