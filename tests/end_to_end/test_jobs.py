"""An operator's jobs, done from the front page of the demo. It is served under a URL prefix."""

import re

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.support.console import serving
from tests.support.programs import free_port

PAGES = (
    "?by=example.com/pool",
    "pending/",
    "findings/",
    "nodes/",
    "nodes/latency-0018/",
    "batch/",
    "reservations/",
    "reservations/payments-0009/",
    "quotas/",
    "gangs/",
    "gpus/",
    "namespaces/",
    "namespaces/ml/",
    "history/",
    "what-if/",
    "pods/ml/fine-tune-p0/",
    "why-not/?pod=payments/payments-api-p0&reservation=payments-0009",
    "search/?q=pay",
)


@pytest.fixture(scope="module")
def console(tmp_path_factory):
    port = free_port()
    url = f"http://127.0.0.1:{port}/ops/koordweb"
    with serving(tmp_path_factory.mktemp("jobs"), "--demo", "--port", port, KOORDWEB_URL=url) as console:
        console.wait_until_ready("demo")
        yield console


def tab(page, name):
    page.get_by_role("navigation", name="Cluster").get_by_role("link", name=name).click()


def find(page, name):
    page.keyboard.press("/")
    page.keyboard.type(name)
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_contain_text(name)


def test_why_is_this_pod_pending(page):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.get_by_role("link", name="payments/payments-api-p0").click()

    expect(page.locator(".headline")).to_contain_text("Reservation payments-0009 is short by 1 core")
    expect(page.locator(".remedies pre").first).to_contain_text("kubectl")
    expect(page.locator("[data-name=funnel] tbody tr").last).to_contain_text("Insufficient cpu by reservation")
    page.get_by_role("button", name="Copy as Markdown").click()
    assert page.evaluate("navigator.clipboard.readText()").startswith("### payments/payments-api-p0 is pending in demo")


def test_why_is_batch_cpu_what_it_is(page):
    find(page, "latency-0018")
    page.get_by_text("How batch and mid are worked out").click()
    batch = page.locator("[data-name=batch-cpu]")

    expect(batch).to_contain_text("set by nodeConfigs entry 'latency-pool'")
    batch.get_by_text("prod and mid pods").click()
    expect(batch.locator(".members li").first).to_contain_text(re.compile(r"order-matcher.*8 cores", re.DOTALL))


def test_what_does_the_scheduler_think_is_free(page):
    find(page, "general-0003")
    rows = page.locator("[data-name=cpu-to-free] tbody tr").filter(has_not_text="Largest plain pod")
    steps = rows.locator("td.figure data")

    capacity, kubelet, annotation, schedulable, *taken, free = (int(s.get_attribute("value")) for s in steps.all())
    assert (capacity, kubelet, annotation, schedulable, taken[-1]) == (32000, -500, -4000, 27500, -1000)
    assert schedulable + sum(taken) == free


def test_what_is_silently_broken(page):
    page.get_by_role("link", name="koordlet has stopped reporting usage").click()

    expect(page.get_by_role("row", name="general-0019")).to_contain_text("kubectl get pods")


def test_does_a_quota_or_a_gang_hold_my_job(page):
    tab(page, "Gangs")
    expect(page.get_by_role("row", name="analytics/backfill")).to_contain_text("has 2 of the 3 members")
    tab(page, "Quotas")
    page.get_by_role("row", name="ml-research in ml-teams").get_by_role("link", name="holds back 1").click()

    expect(page.locator("[data-name=pending] tbody")).to_contain_text("quota ml-research allows 24 cores")


def test_why_was_my_reservation_not_used(page):
    tab(page, "Reservations")
    expect(page.locator("tbody tr").first).to_contain_text("flash-sale-0008")
    page.get_by_role("link", name="payments-0009").click()
    page.get_by_role("link", name="Every test").first.click()

    expect(page.get_by_role("row", name="fails")).to_contain_text("cpu has 2 cores left, 1 core short")


def test_what_if_the_settings_change(page):
    tab(page, "Batch")
    page.get_by_label("Reclaim CPU up to").fill("70")
    page.get_by_role("button", name="Simulate").click()
    expect(page.get_by_role("row", name="Change in all")).to_contain_text(re.compile(r"\+[\d.]+ cores"))

    with page.expect_download() as download:
        page.get_by_role("button", name="Download node changes").click()
    assert "compute-0004" in download.value.path().read_text()


def test_what_changed(page):
    tab(page, "History")
    expect(page.get_by_role("img", name="Batch CPU over the last 24h")).to_be_visible()
    page.get_by_role("link", name="compute-0004").click()

    expect(page.locator("[data-name=batch-changes]")).to_contain_text(re.compile(r"batch-cpu fell by .* arrived"))


def test_a_square_of_the_heat_map_opens_its_node(page):
    page.locator(".heat").click(position={"x": 5, "y": 5})

    expect(page.get_by_role("heading", level=1)).to_contain_text("compute-0004")


def test_a_refresh_keeps_the_scroll_position_a_typed_filter_and_an_explanation(page):
    tab(page, "Batch")
    page.get_by_role("button", name="Explain: Published").click()
    page.get_by_label("Labels", exact=True).fill("zone=")
    page.evaluate("scrollTo(0, 300); document.getElementById('live').dataset.old = 'yes'")

    expect(page.locator("#live[data-old]")).to_have_count(0)
    assert page.evaluate("scrollY") == 300
    expect(page.get_by_label("Labels", exact=True)).to_have_value("zone=")
    expect(page.get_by_label("Labels", exact=True)).to_be_focused()
    expect(page.locator("#term-published")).to_be_visible()


def test_the_chosen_theme_outlasts_the_page(page):
    for _ in range(2):
        page.get_by_role("button", name="Theme").click()
    tab(page, "Nodes")

    expect(page.locator("html")).to_have_css("color-scheme", "dark")


@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 375)])
def test_every_page_is_accessible_fits_the_screen_and_stays_under_the_prefix(page, console, scheme, width):
    requests, faults = [], {}
    page.on("response", lambda response: requests.append((response.url, response.status)))
    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size({"width": width, "height": 800})
    for path in PAGES:
        page.goto(f"{console.url}/clusters/demo/{path}")
        violations = Axe().run(page, options={"resultTypes": ["violations"]}).response["violations"]
        found = [(v["id"], v["nodes"][0]["html"]) for v in violations if v["impact"] in ("serious", "critical")]
        found += [("too wide", path)] * (page.evaluate("document.documentElement.scrollWidth") > width)
        addresses = page.evaluate("[...document.links].map(a => a.href).concat([...document.forms].map(f => f.action))")
        found += [("outside", address) for address in addresses if not address.startswith(console.url)]
        faults |= {path: found} if found else {}

    assert faults == {}
    assert [request for request in requests if not request[0].startswith(console.url) or request[1] >= 400] == []
