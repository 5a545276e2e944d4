"""No message reaches a reader unworded. Printed alone it raises in tests; inside a list it would show as its repr."""

import html
import json
import re

from koordweb.cli.main import main
from koordweb.inventory import mirror
from tests.api.furnished import Furnished
from tests.support import scene

RAW = re.compile(r"\b(?:Message|Reference|Amount)\(")
TRIED = json.dumps(scene.pod("tried", "999"))


def test_no_page_download_or_terminal_report_of_the_demo_holds_raw_data(signed_in, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("koordweb.analysis.results._REMEDY_SECONDS", 0.3)
    demo, editor, root = Furnished(), signed_in("editor"), "/clusters/demo/"
    results, seen = demo.results, set()
    causes = {row.equivalence.cause: row for row in results.pending().filter(kind="Pod")}
    paths = [
        *("", "nodes/", "batch/", "reservations/", "pending/", "pending/?by=cause", "pending/?by=pod", "findings/"),
        *("quotas/", "gangs/", "gpus/", "history/", "search/?q=o", "pods/default/gone/", "reservations/too-big/"),
        *(f"nodes/{row.key}/" for row in results.nodes()[::3]),
        *(f"pods/{row.namespace}/{row.name}/" for row in causes.values()),
        f"reservations/{demo.names['reservation']}/",
        "why-not/?pod={namespace}/{pods}&reservation={reservation}".format(**demo.names),
    ]

    def shown(response):
        assert response.status_code == 200, response.request
        assert not RAW.search(response.text), (response.request, RAW.split(response.text)[1][:200])
        return response.text

    for path in paths:
        page, _, _ = path.partition("?")
        for link in re.findall(r'class="download" href="([^"]+)"', shown(editor.get(root + path))):
            if (table := (page.partition("/")[0], link)) not in seen:
                seen.add(table)
                shown(editor.get(root + page + html.unescape(link)))
    assert len(seen) > 30

    question = {"manifest": TRIED, "drain": demo.node.key}
    for name in set(re.findall(r'name="csv" value="([^"]+)"', shown(editor.post(root + "what-if/", question)))):
        shown(editor.post(root + "what-if/", question | {"csv": name}))
    form = f"/admin/analysis/noderesult/{demo.node.pk}/change/"
    assert "the shared pool" in shown(
        editor.post(form, {"_preview": "1", "reserved_cpus": "1-31", "apply_policy": "Default"})
    )

    rows = mirror.rows_of(results.cluster).values_list("kind", "body")
    items = [
        {"apiVersion": scene.manifest(kind, "")["apiVersion"], "kind": kind, **json.loads(bytes(body))}
        for kind, body in rows
    ]
    (tmp_path / "dump.json").write_text(json.dumps({"kind": "List", "items": items}))
    (tmp_path / "tried.json").write_text(TRIED)
    assert main(["analyze", str(tmp_path / "dump.json"), "--try", str(tmp_path / "tried.json")]) == 0
    report = capsys.readouterr().out
    assert "Fix: " in report and "Tried Pod" in report and not RAW.search(report)
