"""CSV and Markdown: every row, one figure to a cell, and text that stays text."""

import csv
import html
import io
import re

import pytest

from koordweb.kube import keys
from koordweb.web.downloads import neutralised
from koordweb.wording import say
from tests.support import scene

HOSTILE = "a\x1b[2J\u202eb"
SHOWN = r"a\x1b[2J\u202eb"


@pytest.fixture
def viewer(signed_in):
    return signed_in("viewer")


@pytest.fixture
def visit(viewer):
    return lambda path: viewer.get(f"/clusters/test/{path}")


def records(response):
    assert response["Content-Type"] == "text/csv; charset=utf-8"
    return list(csv.DictReader(io.StringIO(response.content.decode("utf-8-sig"), newline="")))


def text(response):
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", response.text)).split())


def add(mirrored, manifests):
    for manifest in manifests:
        mirrored.change(manifest)
    return mirrored.settle()


def test_every_node_is_in_the_download_of_a_pod_a_reservation_and_a_what_if(mirrored, viewer, visit):
    huge = scene.pod("huge", "99")
    add(mirrored, [huge, scene.reservation("huge", "99", None, "web"), *(scene.node(f"n{n}") for n in range(124))])
    manifest = "\n---\n".join(str(scene.manifest("Pod", name, spec=huge["spec"])) for name in "ab")
    tried = viewer.post("/clusters/test/what-if/", {"manifest": manifest, "csv": "workload-2-nodes"})

    for response in (visit("pods/default/huge/?csv=nodes"), visit("reservations/huge/?csv=nodes"), tried):
        short = {row["Node"]: row["Short: CPU (millicores)"] for row in records(response)}
        assert (len(short), short["n123"]) == (130, "83000")
    page = text(visit("pods/default/huge/"))
    alike = sum(row["Blockers"].splitlines() == ["Insufficient cpu (short 83 cores)"] for row in records(tried))
    [largest] = re.findall(r"(1\d\d) nodes The nearest is", page)
    assert alike <= int(largest) <= 130 and alike > 100 and f"| {largest} | " in page


def test_what_a_page_cuts_short_it_counts_and_a_link_gives_whole(mirrored, visit):
    starting = {"status": {"phase": "Pending"}}
    add(
        mirrored,
        [
            *(scene.pod(f"typo-{n}", "1m", on="classes", labels={keys.QOS_CLASS: "be"}) for n in range(15)),
            *(scene.pod(f"slow-{n}", "1m", on="policy-cpus") | starting for n in range(55)),
            *(scene.pod(f"owner-{n}", "99", labels={"app": "web"}) for n in range(22)),
            *(scene.pod(f"bad-{n}", "many") for n in range(23)),
        ],
    )
    findings = mirrored.results.findings().filter(node="classes").count()

    for page, words, link, count in (
        ("nodes/classes/", f"the worst 10 of its {findings} findings", "findings/?node=classes&csv=findings", findings),
        ("pending/", "The first 50 of 55", "pending/?csv=starting", 55),
        ("reservations/for-web/", "The first 20 of 22", "reservations/for-web/?csv=pending-owners", 22),
        ("", "And 3 more that could not be read", "?csv=unreadable", 23),
        ("search/?q=slow-", "There may be more", "search/?q=slow-&csv=search", 55),
    ):
        assert words in text(visit(page))
        assert len(records(visit(link))) == count


def test_a_nodes_state_and_each_figure_have_cells_of_their_own(mirrored, visit):
    down = scene.node("down") | {"spec": {"unschedulable": True}}
    down["status"]["conditions"][0]["status"] = "False"
    down["status"]["allocatable"][keys.BATCH_CPU] = "1000"
    batch = scene.pod("batch", None, on="down")
    batch["spec"]["containers"][0]["resources"] = {"requests": {keys.BATCH_CPU: "3000"}}
    add(mirrored, [down, batch])

    [node], [row] = (records(visit(f"{name}/?csv={name}&name=down")) for name in ("nodes", "batch"))
    [held] = records(visit("reservations/?csv=reservations&name=for-web"))

    assert (node["Node"], node["Ready"], node["Cordoned"]) == ("down", "no", "yes")
    assert (node["Batch CPU (millicores)"], node["Batch CPU state"]) == ("", "no metric")
    assert [row[f"Batch CPU {term} (millicores)"] for term in ("requested", "free")] == ["3000", "-2000"]
    assert [held[f"{term}: CPU (millicores)"] for term in ("Reserved", "Idle")] == ["2000", "1000"]


def test_a_findings_commands_keep_their_lines(mirrored, visit):
    add(mirrored, [scene.pod("typo", "1", on="classes", labels={keys.QOS_CLASS: "be"})])
    fixes = [say(row.report.fix) for row in mirrored.results.findings()]

    rows = records(visit("findings/?csv=findings"))

    assert ["\n".join(filter(None, (row["Fix"], row["Commands"]))) for row in rows] == fixes
    assert any(row["Commands"].startswith("kubectl ") for row in rows)


def test_what_is_unknown_is_neither_zero_nor_an_empty_file(mirrored, visit):
    mirrored.trouble("Pod", "forbidden").settle()

    assert {row["Free CPU (millicores)"] for row in records(visit("nodes/?csv=nodes"))} == {"unknown"}
    assert {row["Prod pods"] for row in records(visit("?csv=resources"))} == {"unknown"}
    assert records(visit("reservations/?csv=reservations"))[0]["Idle: CPU (millicores)"] == "unknown"
    assert [visit(path).status_code for path in ("pending/?csv=pending", "nodes/classes/?csv=pods")] == [409, 404]


def test_control_characters_are_spelled_out_in_pages_downloads_and_markdown(mirrored, visit):
    told = {"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": HOSTILE}]}
    odd = scene.pod("odd", "1", only_on=HOSTILE) | {"status": told}
    add(mirrored, [odd, scene.reservation("odd", "1", None, "web", policy=HOSTILE)])

    for path in ("pods/default/odd/", "reservations/", "reservations/?csv=reservations"):
        shown = visit(path).text
        assert SHOWN in shown and not re.search("[\x1b\u202e]", shown), path
    assert f"```\n{SHOWN}\n```" in visit("pods/default/odd/").context["markdown"]


def test_a_formula_from_the_cluster_is_neutralised(mirrored, visit):
    add(mirrored, [scene.reservation("odd", "1", None, "web", policy='=HYPERLINK("x","节点")')])

    assert records(visit("reservations/?csv=reservations&name=odd"))[0]["Policy"] == '\'=HYPERLINK("x","节点")'
    texts = {"-1200": "-1200", "-1+1": "'-1+1", "@a": "'@a", "+1": "'+1", "\tx": "'\tx", "a\n =b": "a\n' =b"}
    assert {text: neutralised(text) for text in texts} == texts
