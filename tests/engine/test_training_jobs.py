"""What the real koord-scheduler chose for gangs and when it preempted."""

from pathlib import Path

import pytest

from tests.engine.test_recordings import assert_same_answer, cluster_of, load

FOLDER = Path(__file__).parents[1] / "recordings" / "training"


def recordings(*families):
    paths = sorted(path for family in families for path in FOLDER.glob(f"*/{family}-*"))
    assert paths
    return pytest.mark.parametrize("path", paths, ids=lambda path: f"{path.parent.name}/{path.name[:-8]}")


@recordings("fabric", "jobs")
def test_gangs_start_and_land_as_recorded(path):
    recording = load(path)
    for probe in recording["probes"]:
        pods = [found for found in probe["gang"] if found["kind"] == "Pod"]
        groups = [found for found in probe["gang"] if found["kind"] != "Pod"]
        ours = cluster_of(recording, recording["cluster"]["items"] + groups).explain_all(*pods)

        assert ours[0].verdict == ("fits" if probe["starts"] else "blocked"), ours[0].name
        if "placed" in probe:
            assert {member.name: member.chosen for member in ours} == probe["placed"]


@recordings("victims")
def test_victims_and_their_node_are_the_recorded_ones(path):
    recording = load(path)
    cluster = cluster_of(recording)
    for probe in recording["probes"]:
        ours = cluster.explain(probe["object"])
        victims = {e.node: sorted(victim.name for victim in e.victims) for e in ours.preemption.nodes}

        assert_same_answer(probe, ours)
        assert victims == {name: answer["victims"] for name, answer in probe["nodes"].items() if answer["victims"]}
        if "nominated" in probe:
            assert ours.preemption.chosen == ours.preemption.nodes[0].node == probe["nominated"]
