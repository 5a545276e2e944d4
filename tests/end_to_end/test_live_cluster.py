"""The whole path, from a real API server to a browser and back, in both deployments."""

import json
import re

import pytest
from playwright.sync_api import expect

from koordweb.kube import keys
from tests.support import scene
from tests.support.compose import composed
from tests.support.console import serving
from tests.support.control_plane import started_control_plane
from tests.support.programs import eventually


@pytest.fixture(scope="module", params=["serve", "compose"])
def deployment(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    with started_control_plane(folder) as plane:
        scene.create_all(plane, scene.five_situations())
        kubeconfig = plane.kubeconfig("prod")
        if request.param == "serve":
            started = serving(folder, "--kubeconfig", kubeconfig, "--allow-writes")
        else:
            started = composed(folder, kubeconfig, "--allow-writes")
        with started as console:
            console.wait_until_ready("prod")
            yield plane, console
            assert "Traceback" not in console.log.read_text()


@pytest.fixture
def plane(deployment):
    return deployment[0]


@pytest.fixture
def console(deployment):
    return deployment[1]


def node(console, name):
    return console.api(f"clusters/prod/nodes/{name}/")


def explanation(console, name):
    return console.api(f"clusters/prod/pods/default/{name}/explanation/")


def row(page, heading, within="main"):
    return page.locator(within).get_by_role("row").filter(has=page.get_by_role("rowheader", name=heading))


def cell(page, table, heading, column):
    columns = page.locator(table).get_by_role("columnheader")
    expect(columns.filter(has_text=column)).to_have_count(1)
    place = next(place for place, text in enumerate(columns.all_text_contents()) if column in text)
    return row(page, re.compile(f"^{heading}$"), table).locator("th, td").nth(place)


def test_lists_hold_the_cluster(console, page):
    counts = {
        name: console.api(f"clusters/prod/{name}/")["count"] for name in ("nodes", "reservations", "pods", "pending")
    }

    assert counts == {"nodes": 6, "reservations": 2, "pods": 8, "pending": 4}
    expect(page.get_by_role("link", name="6 Nodes", exact=True)).to_be_visible()
    expect(page.locator(".age")).to_have_text(re.compile(r"Updated \d+ s ago"))


def test_system_qos_cpus_are_withheld_from_pinned_pods(console, page):
    assert node(console, "system-qos")["cpus"] == {"reserved": "0-2,8-10", "free": "3-7,11-15"}
    nearest = explanation(console, "pinned")["nodes"][0]
    assert (nearest["name"], nearest["reasons"]) == ("system-qos", ["not enough cpus available to satisfy request"])

    page.get_by_role("link", name="Nodes", exact=True).click()
    page.get_by_role("link", name="system-qos").click()
    page.get_by_text("Reserved CPUs: 6 of 16, with 10 free to pin").click()
    expect(row(page, "System QoS, exclusive")).to_contain_text("0-1,8-9")
    expect(row(page, "Reserved by kubelet")).to_contain_text("2,10")


def test_only_the_default_policy_lowers_allocatable(console, page):
    default, cpus_only = node(console, "policy-default"), node(console, "policy-cpus")

    assert (default["allocatable"]["cpu"], cpus_only["allocatable"]["cpu"]) == (12000, 16000)
    assert default["cpus"]["reserved"] == cpus_only["cpus"]["reserved"] == "0-3"
    # 16 cores, less a margin of 6.4 and the 4 reserved, which already cover the system's 1.
    assert default["computed"][keys.BATCH_CPU] == cpus_only["computed"][keys.BATCH_CPU] == 5600

    page.goto("/clusters/prod/nodes/")
    expect(row(page, "policy-default")).to_contain_text(re.compile(r"Default\s+12 cores"))
    expect(row(page, "policy-cpus")).to_contain_text(re.compile(r"ReservedCPUsOnly\s+16 cores"))
    page.goto("/clusters/prod/")
    page.get_by_text("Every resource, from capacity to free").click()
    expect(page.get_by_text("ElasticQuotas share out the Schedulable column")).to_be_visible()
    expect(cell(page, "[data-name=resources]", "CPU", "Schedulable")).to_have_text("76 cores")


def test_default_classes_decide_what_counts_against_batch(console, page):
    computed = node(console, "classes")["computed"]

    assert (computed[keys.BATCH_CPU], computed[keys.MID_CPU]) == (16000 - 6400 - 1000 - 2000, None)

    page.goto("/clusters/prod/nodes/classes/")
    best_effort, burstable = row(page, "default/best-effort"), row(page, "default/burstable")
    expect(best_effort.get_by_title("BE by default for a BestEffort pod")).to_have_text("koord-batch, BE")
    expect(burstable.get_by_title("koord-prod by default for QoS LS")).to_have_text("koord-prod, LS")
    expect(page.locator(".hint", has_text="Mid CPU")).to_contain_text("leaves out MidResource")
    page.get_by_text("How batch and mid are worked out").click()
    expect(row(page, "Recomputed", "[data-name=batch-cpu]")).to_contain_text("6.6 cores")


def test_a_reservation_is_counted_once(console, page):
    assert [explanation(console, name)["verdict"] for name in ("six", "over-six")] == ["fits", "blocked"]
    assert node(console, "counted-once")["resources"]["cpu"]["free"] == 6000

    page.goto("/clusters/prod/reservations/")
    expect(row(page, "for-web")).to_contain_text(re.compile(r"2 cores\s+1 core\s+1 core"))


def test_a_restricted_reservation_refuses_until_its_pod_is_deleted(plane, console, page):
    refused = explanation(console, "payments-1")
    assert refused["summary"] == "0/6 nodes are available: 1 Insufficient cpu by reservation."
    assert refused["message"] == (
        "0/6 nodes are available: 1 Reservation(s) Insufficient cpu, 5 node(s) didn't satisfy plugin(s) [Reservation]. "
        "1 Reservation(s) matched owner total"
    )
    page.get_by_role("link", name="Pending", exact=True).click()
    page.get_by_role("link", name="default/payments-1").click()
    on_its_node = page.locator(".entries > li", has=page.get_by_role("link", name="restricted", exact=True))
    expect(on_its_node).to_contain_text("In for-payments, 1 core short (CPU): needs 2 cores, with 1 core free")

    plane.delete("Pod", "payments-0", "default")

    eventually(lambda: explanation(console, "payments-1")["verdict"] == "fits")
    expect(page.locator(".headline .badge")).to_have_text("fits")  # without a reload


def test_the_admin_form_patches_the_node(plane, console, page):
    page.goto("/clusters/prod/nodes/classes/")
    page.get_by_role("link", name="Edit", exact=True).click()
    page.get_by_label("Reserved CPUs").fill("0-1, 8")
    page.get_by_label("Memory").fill("4Gi")
    page.get_by_label("System QoS CPUs").fill("2")
    expect(page.locator("#result ins").last).to_contain_text('"cpuset":"2"')
    expect(page.locator("#result")).to_contain_text("A dry run on classes was accepted")
    page.get_by_label("Why").fill("for the agents")
    page.get_by_role("button", name="Save").click()

    expect(page.get_by_role("status")).to_contain_text("classes was patched")
    written = {key: json.loads(text) for key, text in plane.get("Node", "classes")["metadata"]["annotations"].items()}
    assert written == {
        keys.NODE_RESERVATION: {"resources": {"memory": "4Gi"}, "reservedCPUs": "0-1,8", "applyPolicy": "Default"},
        keys.SYSTEM_QOS: {"cpuset": "2", "cpusetExclusive": True},
    }
    eventually(lambda: node(console, "classes")["allocatable"] == {"cpu": 13000, "memory": 60 * scene.GIB})

    plane.patch("Node", "classes", {"metadata": {"annotations": {keys.SYSTEM_QOS: None}}})

    expect(page.get_by_text("made outside koordweb")).to_be_visible()
    logged = [(entry["origin"], entry["reason"]) for entry in console.api("clusters/prod/changes/")["results"]]
    assert logged == [("outside", ""), ("koordweb", "for the agents")]
