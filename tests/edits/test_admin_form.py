"""The admin's pages, used as a browser without JavaScript would."""

import re

import pytest

from koordweb.analysis.models import NodeResult
from koordweb.edits.models import Change
from koordweb.kube import keys
from tests.edits.rig import pinned_pod, reserving


class Desk:
    """Someone with a form open. Each press sends what the last page showed, with what they have typed since."""

    def __init__(self, client, url, page=None):
        self.client, self.url, self.page = client, url, page or client.get(url)

    def press(self, button, headers=None, **typed):
        shown = {field.name: field.value() for field in self.page.context["form"]}
        shown |= dict(re.findall(r'name="(previewed)" value="(\w+)"', self.page.text))
        sent = {name: value for name, value in (shown | typed | {button: "1"}).items() if value}
        self.page = self.client.post(self.url, sent, headers=headers)
        return self.page

    def save(self, **typed):
        self.press("_preview", **typed)
        return self.press("_save")


@pytest.fixture
def node_form(signed_in):
    def opened(rig, role="editor"):
        return Desk(signed_in(role), f"/admin/analysis/noderesult/{NodeResult.objects.get(key=rig.name).pk}/change/")

    return opened


def test_only_the_changed_annotation_is_written_and_unknown_keys_survive(rigged, node_form):
    untouched = {"example.com/other": "kept", keys.SYSTEM_QOS: '{ "cpuset": "4, 5" }'}
    rig = rigged(untouched | {keys.NODE_RESERVATION: '{"RESERVEDCPUS":"0","note":"why"}'})
    desk = node_form(rig)

    saved = desk.save(reserved_cpus="8, 0 - 3", apply_policy="ReservedCPUsOnly", reason="<b>dpdk</b>")

    assert rig.annotations() == untouched | {
        keys.NODE_RESERVATION: '{"reservedCPUs":"0-3,8","applyPolicy":"ReservedCPUsOnly","note":"why"}'
    }
    for url in (saved.url, "/admin/edits/change/", f"/admin/edits/change/{Change.objects.get().pk}/change/"):
        page = desk.client.get(url).text
        assert "&lt;b&gt;dpdk&lt;/b&gt;" in page and "waiting for koordlet" in page


def test_save_writes_only_the_values_that_were_previewed(rig, node_form):
    desk = node_form(rig)

    assert "Read the preview" in desk.press("_save", reserved_cpus="0").text
    assert "Read the preview" in desk.press("_save", reserved_cpus="1").text
    assert "After this edit" in desk.press("_save", {"HX-Request": "true"}).text
    assert rig.annotations() == {}
    assert (desk.press("_save").status_code, rig.reserved()) == (302, "1")


def test_each_kind_of_warning_needs_its_own_tick(rig, node_form):
    rig.add(pinned_pod("db", rig.name, "4-5"))
    desk = node_form(rig)

    assert "Tick each warning" in desk.save(reserved_cpus="0-14").text
    assert "Tick each warning" in desk.press("_save", confirm=["pinned_overlap"]).text
    assert rig.annotations() == {}
    desk.press("_save", confirm=["pinned_overlap", "oversold"])
    assert rig.reserved() == "0-14"


def test_a_refusal_stands_beside_its_field(rig, node_form):
    cases = [
        ("reserved_cpu", "1C", "is not a quantity"),
        ("reserved_memory", "512m", "Write Mi"),
        ("reserved_cpus", "3-1", "runs backwards"),
        ("reserved_other", "pods", "name=amount"),
        ("reserved_other", "pods=111", "more pods than"),
        ("apply_policy", "default", "valid choice"),
        ("apply_policy", "ReservedCPUsOnly", "needs something to apply to"),
        ("system_qos_cpus", "a", "neither a CPU id nor a range"),
        ("system_qos_exclusive", "", "needs something to apply to"),
    ]
    for field, typed, cause in cases:
        assert cause in node_form(rig).save(**{field: typed}).context["form"].errors[field][0]
    assert rig.annotations() == {}


@pytest.mark.parametrize(
    ("typed", "left"),
    [
        ({"reserved_cpus": "", "remove_system_qos": "on"}, {}),
        (
            {"repair_reservation": "on", "repair_system_qos": "on"},
            {keys.NODE_RESERVATION: '{"reservedCPUs":"0-1","applyPolicy":"Default"}'},
        ),
    ],
)
def test_broken_annotations_can_be_removed_or_repaired(rigged, node_form, typed, left):
    rig = rigged(reserving("0, 1") | {keys.SYSTEM_QOS: "{broken"})
    desk = node_form(rig)

    assert "Koordinator ignores this annotation" in desk.page.text
    desk.save(**typed)
    assert rig.annotations() == left


def test_a_stale_edit_keeps_the_newer_value_and_shows_both(rig, node_form):
    desk = node_form(rig)
    desk.press("_preview", reserved_cpus="6-7")
    rig.annotate(reserving("10-11"))

    response = desk.press("_save")

    assert (response.status_code, rig.reserved()) == (409, "10-11")
    assert re.search(r"On the node now.*10-11.*6-7", response.text, re.DOTALL)


def test_a_refusal_is_shown_in_chinese_and_recorded_in_english(rig, node_form):
    desk = node_form(rig)
    desk.press("_preview", reserved_cpus="6-7")
    rig.annotate(reserving("10-11"))

    response = desk.press("_save", headers={"Accept-Language": "zh-CN"})

    assert f"其他人修改了 {rig.name} 的注解" in response.text
    assert Change.objects.get(outcome="conflict").detail.startswith("Someone else has changed the annotations")


@pytest.mark.parametrize(
    ("allow_writes", "role", "advice"), [(False, "editor", "--allow-writes"), (True, "viewer", "the editor role")]
)
def test_a_read_only_form_previews_and_says_how_to_allow_writes(rigged, node_form, allow_writes, role, advice):
    rig = rigged(allow_writes=allow_writes)
    desk = node_form(rig, role)

    assert advice in desk.page.text and 'name="_save"' not in desk.page.text
    assert "14 cores" in desk.press("_preview", reserved_cpus="0-1").text
    assert (desk.press("_save").status_code, rig.annotations()) == (403, {})


def test_with_the_server_down_the_typed_values_are_kept(rig, node_form, relay):
    desk = node_form(rig)
    relay(rig).close()

    response = desk.save(reserved_cpus="6-7")

    assert response.status_code == 502
    assert "nothing was written" in response.text and 'value="6-7"' in response.text


def test_undo_is_one_press_and_only_for_editors_of_that_cluster(rig, signed_in):
    url = f"/admin/edits/change/{rig.put({'reservedCPUs': '0'})['Koordweb-Change']}/change/"
    stranger = signed_in("editor", "elsewhere")

    assert (signed_in("viewer").post(url).status_code, stranger.post(url).status_code) == (403, 404)
    assert rig.name not in stranger.get("/admin/edits/change/").text
    assert (rig.reserved(), Desk(signed_in("editor"), url).press("_undo").status_code) == ("0", 302)
    assert rig.annotations() == {}


def test_the_action_leads_through_a_preview_to_a_bulk_edit_and_its_undo(rigged, signed_in):
    rig, client = rigged(nodes=3), signed_in("editor")
    chosen = list(NodeResult.objects.filter(key__in=rig.names[:2]).values_list("pk", flat=True))
    page = client.post("/admin/analysis/noderesult/", {"action": "edit_together", "_selected_action": chosen})
    desk = Desk(client, re.search(r'action="([^"]*bulkedit[^"]*)"', page.text)[1], page)

    assert "2 of 2 nodes would change" in desk.press("_save", reserved_cpus="0").text
    assert "Nothing has been started" in desk.press("_save", reserved_cpus="1").text
    started = desk.press("_save").url
    assert signed_in("viewer").post(started, {"_cancel": "1"}).status_code == 403
    rig.work()
    assert [rig.reserved(name) for name in rig.names] == ["1", "1", None]

    Desk(client, started).save()
    rig.work()
    assert [rig.reserved(name) for name in rig.names] == [None] * 3


def test_the_bulk_form_leaves_empty_fields_alone_and_removes_single_ones(rigged, signed_in):
    reservation = '{"resources":{"memory":"4Gi","pods":"2"},"applyPolicy":"ReservedCPUsOnly"}'
    rig = rigged({keys.NODE_RESERVATION: reservation, keys.SYSTEM_QOS: '{"cpuset":"4","cpusetExclusive":false}'})

    def after(**typed):
        Desk(signed_in("editor"), "/admin/edits/bulkedit/add/?cluster=test").save(nodes=rig.name, **typed)
        rig.work()
        rig.sync()
        return rig.annotations()

    assert after(reserved_cpus="0", system_qos_cpus="5") == {
        keys.NODE_RESERVATION: reservation.replace("},", '},"reservedCPUs":"0",'),
        keys.SYSTEM_QOS: '{"cpuset":"5","cpusetExclusive":false}',
    }
    assert after(
        reserved_cpus="remove", reserved_other="pods=remove", apply_policy="remove", system_qos_exclusive="on"
    ) == {
        keys.NODE_RESERVATION: '{"resources":{"memory":"4Gi"}}',
        keys.SYSTEM_QOS: '{"cpuset":"5","cpusetExclusive":true}',
    }


def test_mirrored_nodes_cannot_be_added_or_deleted(rig, signed_in):
    admin, nodes, row = signed_in("admin"), "/admin/analysis/noderesult/", NodeResult.objects.get()

    assert [admin.post(f"{nodes}{path}", {"post": "yes"}).status_code for path in ("add/", f"{row.pk}/delete/")] == [
        403
    ] * 2
    admin.post(nodes, {"action": "delete_selected", "_selected_action": row.pk, "post": "yes"})
    assert NodeResult.objects.count() == 1


def test_the_bulk_form_marks_a_field_that_every_node_refuses(rigged, signed_in):
    rig = rigged(nodes=2)
    desk = Desk(signed_in("editor"), f"/admin/edits/bulkedit/add/?cluster={rig.mirrored.cluster.name}")

    page = desk.press("_preview", nodes=" ".join(rig.names), reserved_memory="4x", system_qos_cpus="99")

    assert page.text.count("is not a quantity") == 1
    assert set(page.context["form"].errors) == {"reserved_memory", "system_qos_cpus"}
