"""The node form, against a real API server."""

import json
from itertools import count

import pytest

from koordweb.analysis.models import NodeResult
from koordweb.kube import keys
from koordweb.sources.live import LiveSource
from tests.support import scene
from tests.support.mirrored import Mirrored
from tests.support.programs import free_port

_numbers = count()


class Desk:
    """An editor with one node's form."""

    def __init__(self, plane, client, annotations=None, user="admin", allow_writes=True):
        self.plane, self.client, self.name = plane, client, f"node-{next(_numbers)}"
        node = scene.node(self.name, annotations=annotations)
        plane.create(node)
        self.mirrored = Mirrored(kubeconfig=str(plane.kubeconfig(user=user)), allow_writes=allow_writes)
        self.mirrored.list([node, scene.topology(self.name)]).settle()
        self.url = f"/admin/analysis/noderesult/{NodeResult.objects.get().pk}/change/"
        self.opened = client.get(self.url)

    def submit(self, **typed):
        shown = {field.name: field.value() for field in self.opened.context["form"]}
        return self.client.post(self.url, {name: value for name, value in (shown | typed).items() if value})

    def annotations(self):
        return self.plane.get("Node", self.name)["metadata"].get("annotations", {})

    def annotate(self, annotations):
        self.plane.patch("Node", self.name, {"metadata": {"annotations": annotations}})


@pytest.fixture
def desk(control_plane, signed_in):
    return lambda *arguments, role="editor", **options: Desk(control_plane, signed_in(role), *arguments, **options)


def test_only_the_changed_annotation_is_written_and_unknown_keys_survive(desk):
    untouched = {"example.com/other": "kept", keys.SYSTEM_QOS: '{ "cpuset": "4, 5" }'}
    form = desk(untouched | {keys.NODE_RESERVATION: '{"RESERVEDCPUS":"0","note":"why"}'})

    assert form.submit(reserved_cpus="8, 0 - 3", apply_policy="ReservedCPUsOnly").status_code == 302
    assert form.annotations() == untouched | {
        keys.NODE_RESERVATION: '{"reservedCPUs":"0-3,8","applyPolicy":"ReservedCPUsOnly","note":"why"}'
    }


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ({"reserved_cpu": "1C"}, "is not a quantity"),
        ({"reserved_cpu": "-1"}, "is negative"),
        ({"reserved_cpu": "17"}, "more cpu than"),
        ({"reserved_memory": "512m"}, "Write Mi"),
        ({"reserved_cpus": "3-1"}, "runs backwards"),
        ({"reserved_cpus": "0 1"}, "neither a CPU id nor a range"),
        ({"reserved_cpus": "14-17"}, "has no CPU 16-17"),
        ({"reserved_cpus": "0-1", "reserved_cpu": "6"}, "would ignore this"),
        ({"reserved_cpus": "0", "apply_policy": "default"}, "valid choice"),
        ({"apply_policy": "ReservedCPUsOnly"}, "needs something to apply to"),
        ({"reserved_other": "pods"}, "name=amount"),
        ({"system_qos_cpus": "a"}, "neither a CPU id nor a range"),
    ],
)
def test_what_koordinator_would_misread_is_refused(desk, typed, cause):
    form = desk()

    assert cause in form.submit(**typed).text
    assert form.annotations() == {}


def test_annotations_can_be_emptied_or_removed_even_when_broken(desk):
    form = desk({keys.NODE_RESERVATION: '{"reservedCPUs":"0"}', keys.SYSTEM_QOS: "{broken"})

    assert "Koordinator ignores this annotation" in form.opened.text
    form.submit(reserved_cpus="", remove_system_qos="on")
    assert form.annotations() == {}


def test_a_stale_edit_keeps_the_newer_value_and_shows_both(desk):
    form = desk()
    form.annotate({keys.NODE_RESERVATION: '{"reservedCPUs":"0-3"}'})

    response = form.submit(reserved_cpus="6-7")

    assert response.status_code == 409
    assert "0-3" in response.text and "6-7" in response.text
    assert form.annotations() == {keys.NODE_RESERVATION: '{"reservedCPUs":"0-3"}'}


@pytest.mark.parametrize(
    ("rival", "status", "cpus"), [("example.com/heartbeat", 302, "1"), (keys.SYSTEM_QOS, 409, "9")]
)
def test_a_change_between_the_read_and_the_patch(desk, monkeypatch, rival, status, cpus):
    form, read_node, rivals = desk(), LiveSource.read_node, [{rival: '{"cpuset":"9"}'}]

    def read_then_lose_the_race(source, name):
        live = read_node(source, name)
        if rivals:
            form.annotate(rivals.pop())
        return live

    monkeypatch.setattr(LiveSource, "read_node", read_then_lose_the_race)

    assert form.submit(system_qos_cpus="1").status_code == status
    assert json.loads(form.annotations()[keys.SYSTEM_QOS])["cpuset"] == cpus


@pytest.mark.parametrize(
    ("options", "advice"), [({"allow_writes": False}, "--allow-writes"), ({"role": "viewer"}, "the editor role")]
)
def test_a_read_only_form_says_how_to_allow_writes(desk, options, advice):
    form = desk(**options)

    assert advice in form.opened.text
    assert form.submit(reserved_cpus="0").status_code == 403
    assert form.annotations() == {}


def test_a_refusal_by_rbac_names_the_missing_right(desk, control_plane):
    control_plane.grant("read-nodes", ["Node"])

    response = desk(user="limited").submit(reserved_cpus="0")

    assert (response.status_code, "`patch` on nodes" in response.text) == (403, True)


def test_with_the_server_down_the_typed_values_are_kept(desk, control_plane):
    form, kubeconfig = desk(), control_plane.kubeconfig()
    kubeconfig.write_text(kubeconfig.read_text().replace(control_plane.url, f"https://127.0.0.1:{free_port()}"))

    response = form.submit(reserved_cpus="6-7")

    assert response.status_code == 502
    assert "nothing was written" in response.text and 'value="6-7"' in response.text
