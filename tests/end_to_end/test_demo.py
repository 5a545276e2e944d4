"""`koordweb serve` with no cluster at hand."""

import re
import stat

import pytest
import requests
from playwright.sync_api import expect

from koordweb.kube import keys
from tests.support.console import koordweb, serving
from tests.support.programs import eventually


@pytest.fixture(scope="module")
def console(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("demo")) as console:
        console.wait_until_ready("demo")
        yield console


def test_without_a_kubeconfig_it_shows_the_demo_and_says_so(console):
    assert "No kubeconfig was found, so showing the demo cluster, with 24 nodes." in console.log.read_text()
    assert console.api("clusters/demo/nodes/")["count"] == 24


def test_the_first_start_prints_a_link_that_works_once(console):
    link = re.search(r"http\S+/sign-in/\S+", console.log.read_text())[0]

    assert requests.get(link, timeout=30).url == f"{console.url}/clusters/demo/"
    assert "has been used" in requests.get(link, timeout=30).text


def test_the_data_folder_is_private(console):
    folder = console.log.parent / "data"

    for path in (folder, folder / "secret-key", folder / "koordweb.sqlite3"):
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0


def test_a_second_server_on_the_same_folder_is_refused(console):
    done = koordweb("serve", "--demo", "--port", 0, env=console.env)

    assert (done.returncode, "Another koordweb is using" in done.stderr) == (2, True)


def test_a_port_in_use_is_named(console, tmp_path):
    done = koordweb("serve", "--demo", "--data-dir", tmp_path, "--port", console.url.rpartition(":")[2])

    assert (done.returncode, "Choose another --host or --port" in done.stderr) == (2, True)


def test_refreshing_keeps_an_open_section_and_the_focus(page):
    page.goto("/clusters/demo/nodes/general-0003/")
    page.locator("#settings summary").click()
    page.evaluate("document.getElementById('live').dataset.old = 'yes'")

    expect(page.locator("#live[data-old]")).to_have_count(0)
    expect(page.locator("#settings")).to_have_attribute("open", "")
    expect(page.locator("#settings summary")).to_be_focused()


def test_a_page_whose_sign_in_has_lapsed_goes_to_the_sign_in_form(page):
    page.goto("/clusters/demo/nodes/")
    page.context.clear_cookies()

    expect(page).to_have_url(re.compile(r"/sign-in/\?next=/clusters/demo/nodes/$"))


def test_an_edit_is_picked_up_by_the_demos_koordlet_and_manager(console, page):
    risk_engine = "clusters/demo/pods/trading/risk-engine-p0/explanation/"
    before = console.api("clusters/demo/nodes/latency-0006/")["reclaimed"][keys.BATCH_MEMORY]["published"]
    assert console.api(risk_engine)["verdict"] == "blocked"

    page.goto("/clusters/demo/nodes/latency-0006/")
    page.get_by_role("link", name="Edit", exact=True).click()
    page.get_by_label("System QoS CPUs").fill("1,25")
    page.get_by_label("Memory").fill("24Gi")
    expect(page.locator("#result ins").first).to_contain_text("24Gi")
    page.get_by_role("button", name="Save").click()

    def reported():
        node = console.api("clusters/demo/nodes/latency-0006/")
        return node["cpus"]["reserved"] == "0-1,24-25" and node["reclaimed"][keys.BATCH_MEMORY]["published"] < before

    eventually(reported)
    eventually(lambda: console.api(risk_engine)["verdict"] == "fits")


def test_what_if_takes_a_manifest_and_a_drain_together(page):
    executor = "kind: Pod\nmetadata: {name: x, labels: {spark-role: executor}}\nspec:\n  containers:\n  - name: x\n"
    page.goto("/clusters/demo/nodes/latency-0002/")
    page.get_by_role("link", name="What if it is drained?").click()
    page.get_by_label("Manifest").fill(executor + "    resources: {limits: {cpu: two}}")
    page.get_by_role("button", name="Simulate").click()
    expect(page.get_by_role("alert")).to_contain_text("Document 1 (Pod x): spec.containers[0].resources.limits.cpu")

    page.get_by_label("Manifest").fill(executor + "    resources: {limits: {cpu: 2}}")
    page.get_by_role("button", name="Simulate").click()

    expect(page.locator("#answer")).to_contain_text("2 cores batch CPU")
    expect(page.get_by_role("row", name="latency-0002 drained")).to_contain_text("46 cores → 0 cores")


def test_a_double_click_and_a_reload_make_one_token(console, page):
    page.goto("/tokens/")
    page.get_by_label("Name", exact=True).fill("clicked twice")
    page.get_by_role("button", name="Make token").dblclick(delay=10)
    secret = page.locator("#secret").inner_text()
    page.reload()

    expect(page.locator("#secret")).to_have_text(secret)
    page.goto("/tokens/")
    expect(page.get_by_role("rowheader", name="clicked twice")).to_have_count(1)
    assert console.http.get(f"{console.url}/api/v1/", headers={"Authorization": f"Bearer {secret}"}).ok


@pytest.mark.parametrize(
    ("path", "box"), [("/clusters/demo/nodes/?name", "#id_name"), ("/admin/analysis/noderesult/?q", "#searchbar")]
)
def test_after_back_a_filter_box_says_what_the_rows_are_filtered_by(page, path, box):
    page.goto(f"{path}=general")
    page.locator(box).fill("latency")
    page.locator(box).press("Enter")
    page.wait_for_url(re.compile("=latency"))

    page.go_back()

    page.wait_for_timeout(300)
    expect(page.locator(box)).to_have_value("general")


def test_a_refresh_does_not_leave_a_page_that_is_being_typed_into(console, page):
    page.goto("/clusters/demo/batch/")
    page.locator("[name='set.cpuReclaimThresholdPercent']").fill("71")
    page.context.clear_cookies(name="koordweb_session")
    expect(page.locator("#signed-out")).to_be_visible()

    page.get_by_role("button", name="Simulate").click()
    expect(page.get_by_role("alert")).to_contain_text("Your session has ended")
    page.goto(console.run("login-link"))

    expect(page.get_by_label("Change colocation settings")).to_have_value("cpuReclaimThresholdPercent: 71")


def test_a_refresh_keeps_the_place_in_an_open_list(page):
    page.goto("/clusters/demo/nodes/general-0003/")
    page.evaluate("document.querySelectorAll('#live details').forEach((details) => (details.open = true))")
    places = "[...document.querySelectorAll('.members')].map((list) => list.scrollTop)"
    page.evaluate("document.querySelectorAll('.members').forEach((list) => (list.scrollTop = 40))")
    before = page.evaluate(places)

    page.evaluate("new Promise((done) => document.addEventListener('htmx:afterSettle', () => done()))")

    assert page.evaluate(places) == before and 40 in before


def test_a_failed_upload_appears_in_the_open_list_and_is_nobodys_front_page(page):
    page.goto("/dumps/")
    other = page.context.new_page()
    other.goto("/dumps/")
    other.get_by_label("Files").set_input_files({"name": "cluster.json", "mimeType": "text/plain", "buffer": b"{"})
    other.get_by_role("button", name="Upload").click()
    page.bring_to_front()  # Closing the other page while it navigates can hang for good.

    expect(page.locator("tbody .badge.failed")).to_be_visible()
    assert page.goto("/").url.endswith("/clusters/demo/")


def test_a_form_drops_an_old_error_and_an_old_preview(page):
    page.goto("/clusters/demo/nodes/general-0003/")
    page.get_by_role("link", name="Edit").first.click()
    memory, preview = page.get_by_label("Memory"), page.get_by_role("heading", name="After this edit")
    memory.fill("4x")
    page.get_by_role("button", name="Preview").click()
    expect(page.locator(".errorlist")).to_be_visible()

    memory.fill("4Gi")
    expect(preview).to_be_visible()
    expect(page.locator(".errorlist, .errors")).to_have_count(0)

    page.context.set_offline(True)
    memory.fill("5Gi")
    expect(page.get_by_role("alert")).to_contain_text("not answering")
    expect(preview).to_be_hidden()
    page.context.set_offline(False)
    expect(preview).to_be_visible()
    expect(page.locator("#result")).to_contain_text("5Gi")


def test_a_refused_page_says_why(page):
    assert page.goto("/dumps/demo/delete/").status == 403
    expect(page.get_by_role("alert")).to_contain_text("demo is not a dump")


def test_a_link_signs_in_to_the_page_that_asked_for_it(console):
    browser, wanted = requests.Session(), f"{console.url}/clusters/demo/nodes/?selector=a%3Db&sort=-cpu"
    assert "/sign-in/" in browser.get(wanted, timeout=30).url

    assert browser.get(console.run("login-link"), timeout=30).url == wanted
