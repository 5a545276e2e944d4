import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from koordweb.kube import keys
from tests.engine import builders as b
from tests.findings.clusters import codes, findings, followed, machine, only

RESERVATION, QOS = keys.NODE_RESERVATION, keys.SYSTEM_QOS


@pytest.mark.parametrize(
    ("key", "written", "sound", "evidence"),
    [
        (RESERVATION, '{"reservedCPUs":"0-1",}', {"reservedCPUs": "0-1"}, "not valid JSON"),
        (RESERVATION, {"reservedCPUs": 3}, {"reservedCPUs": "3"}, "ignored whole"),
        (RESERVATION, {"reservedCPU": "0-1"}, {"RESERVEDcpus": "0-1"}, "'reservedCPU' (probably reservedCPUs)"),
        (RESERVATION, {"resources": {"CPU": "1"}}, {"resources": {"example.com/fpga": "1"}}, "'CPU' (probably cpu)"),
        (
            RESERVATION,
            {"resources": {"cpu": "6"}, "reservedCPUs": "0-1"},
            {"resources": {"cpu": "2"}, "reservedCPUs": "0-1"},
            "cpu 6 is replaced by the size of reservedCPUs, 2",
        ),
        (QOS, {"cpus": "0-1"}, {"cpuset": "0-1"}, "no field 'cpus'"),
        (keys.COLOCATION_STRATEGY, {"cpuReclaimThresholdPercent": "70"}, {"cpuReclaimThresholdPercent": 70}, "whole"),
        (keys.USAGE_THRESHOLDS, {"cpu": 50}, {"usageThresholds": {"cpu": 50}}, "no field 'cpu'"),
        (keys.THIRD_PARTY_ALLOCATIONS, "[]", {"allocations": []}, "ignored whole"),
    ],
)
def test_an_annotation_that_comes_to_nothing(key, written, sound, evidence):
    assert evidence in only("annotation-ignored", machine(annotations={key: written})).evidence
    assert codes(machine(annotations={key: sound})) == []


@pytest.mark.parametrize(
    ("code", "options", "evidence"),
    [
        ("annotation-ignored", {"annotations": {RESERVATION: {"reservedCPUs": "0, 1"}}}, "not even memory"),
        ("annotation-ignored", {"annotations": {RESERVATION: {"reservedCPUs": "10-2"}}}, "reversed range 10-2"),
        ("annotation-ignored", {"annotations": {RESERVATION: {"applyPolicy": "default"}}}, "'default' is no policy"),
        ("annotation-ignored", {"annotations": {QOS: {"cpuset": "0,"}}}, "no CPU is set aside"),
        ("annotation-ignored", {"annotations": {RESERVATION + "s": {"reservedCPUs": "0"}}}, f"reads {RESERVATION}"),
        ("annotation-ignored", {"labels": {keys.CPU_BIND_POLICY: "FullPCPUs"}}, "no policy for a node"),
        ("system-qos-malformed", {"annotations": {QOS: "cpuset: 0-1"}}, "frozen"),
        ("system-qos-malformed", {"annotations": {QOS: ""}}, "frozen"),
        ("node-setting-invalid", {"labels": {keys.NUMA_TOPOLOGY_POLICY: "None"}}, "crash"),
        ("node-setting-invalid", {"labels": {keys.NUMA_TOPOLOGY_POLICY: "single-numa-node"}}, "crash"),
        ("node-setting-invalid", {"annotations": {keys.AMPLIFICATION_RATIO: "1.5"}}, "refused"),
    ],
)
def test_the_command_mends_the_node(code, options, evidence):
    found = only(code, machine(**options))

    assert (found.kind, found.name, found.node) == ("Node", "a", "a")
    assert evidence in found.evidence
    assert codes(followed(found, machine(**options))) == []


@pytest.mark.parametrize(
    ("key", "written", "sound"),
    [(keys.NODE + "cpu-reclaim-ratio", "high", "0.7"), (keys.NORMALIZATION_ENABLED, "yes", "true")],
)
def test_a_label_that_cannot_be_parsed(key, written, sound):
    assert f"'{written}'" in only("annotation-ignored", machine(labels={key: written})).evidence
    assert codes(machine(labels={key: sound})) == []


def test_several_mistakes_on_a_node_are_one_finding():
    found = only("annotation-ignored", machine(annotations={RESERVATION: "{", keys.USAGE_THRESHOLDS: "{"}))
    assert [key in found.evidence for key in (RESERVATION, keys.USAGE_THRESHOLDS)] == [True, True]


def test_what_koord_manager_writes_on_a_node_is_no_mistake():
    written = {
        keys.NODE + "cpu-normalization-ratio": "1.00",
        keys.NODE + "originExtendedAllocatable": {"resources": {keys.BATCH_CPU: "1000"}},
        keys.AMPLIFICATION_RATIO: {"cpu": 1.5},
        RESERVATION: "",
    }
    assert codes(machine(annotations=written, labels={keys.CPU_BIND_POLICY: "None"})) == []


def test_cluster_text_stays_one_word_of_a_command():
    text = '{"reservedCPUs":"0"}\'; echo $(id) 节点'
    written = machine(annotations={RESERVATION + "s": text})

    assert followed(only("annotation-ignored", written), written)["metadata"]["annotations"][RESERVATION] == text


def test_cluster_text_cannot_add_a_command():
    found = only("annotation-ignored", machine(annotations={RESERVATION + "s": "x\nkubectl delete node a"}))
    assert len(found.fix.splitlines()) == 2


_WORDS = st.sampled_from(
    ["reservedCPUs", "resources", "cpu", "cpuset", "applyPolicy", "0-3", "9-1", "-4", "\ud800", ""]
)
_DOCUMENTS = st.recursive(
    st.none() | st.booleans() | st.integers() | _WORDS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(_WORDS, inner, max_size=3),
    max_leaves=6,
)


@settings(max_examples=100, deadline=None)
@given(st.dictionaries(_WORDS, _DOCUMENTS, max_size=3))
def test_any_document_gives_printable_findings(document):
    written = dict.fromkeys((RESERVATION, QOS, keys.COLOCATION_STRATEGY, keys.USAGE_THRESHOLDS), document)
    config = b.config_map("slo-controller-config", colocation_config={"nodeConfigs": [document, None]})
    found = findings(machine(allocatable="14", annotations=written), b.topology(), config, release="v1.8")

    assert all(each.evidence.isprintable() and each.fix for each in found)
