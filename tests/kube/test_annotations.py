import pytest

from koordweb.kube import gojson
from koordweb.kube.annotations import NodeReservation, SystemQos
from koordweb.kube.gangs import membership
from koordweb.kube.meta import ObjectMeta
from koordweb.kube.quantity import amounts


@pytest.mark.parametrize(
    ("text", "amount"),
    [
        ('{"RESOURCES":{"cpu":2},"other":1}', {"cpu": 2000}),
        ('{"resources":{"cpu":"1"},"resources":{"memory":" 1Ki "}}', {"cpu": 1000, "memory": 1024}),
        ('{"resources":{"cpu":"6"},"reservedCPUs":"0-1","reservedCPUs":null}', {"cpu": 2000}),
        ('{"resources":{"cpu":null}}', {"cpu": 0}),
        ('{"resources":{"memory":"1Gi"},"reservedCPUs":"0, 1"}', {}),
        ("null", {}),
    ],
)
def test_json_is_read_as_go_reads_it(text, amount):
    assert amounts(gojson.decode(text, NodeReservation).amount()) == amount


@pytest.mark.parametrize(
    "text",
    ['{"reservedCPUs":3}', '{"resources":{"cpu":"1C"}}', '{"x":NaN}', "{} x", "", "[" * 5000],
    ids=lambda t: t[:30],
)
def test_one_fault_spoils_the_whole_annotation(text):
    with pytest.raises(gojson.Malformed):
        gojson.decode(text, NodeReservation)


def test_half_a_surrogate_pair_becomes_the_replacement_character():
    assert gojson.decode(r'{"cpuset":"\ud800"}', SystemQos).cpuset == "\N{REPLACEMENT CHARACTER}"


@pytest.mark.parametrize(("value", "exclusive"), [("null", True), ("true", True), ("false", False)])
def test_system_cpus_are_exclusive_unless_said_otherwise(value, exclusive):
    assert gojson.decode(f'{{"cpusetExclusive":{value}}}', SystemQos).exclusive is exclusive


def test_a_gang_named_by_label_outranks_one_named_by_annotation():
    annotations = {"gang.scheduling.koordinator.sh/name": "b", "gang.scheduling.koordinator.sh/min-available": "2"}
    labels = {"pod-group.scheduling.sigs.k8s.io/name": "a"}
    found = membership(ObjectMeta(namespace="n", labels=labels, annotations=annotations))
    assert (found.gang, found.settings.minimum) == ("n/a", 2)
