import ast
import json
import re
from pathlib import Path

import pytest

from koordweb import wording
from koordweb.cli.main import main
from koordweb.engine.findings import catalogue
from koordweb.engine.findings.catalogue import RULES
from koordweb.kube import keys
from tests.engine import builders as b
from tests.findings.clusters import running

HEALTHY = [b.node(), b.pod("web", "1", on="a")]
IDLE = [*HEALTHY, b.reservation()]
MISTYPED = [*IDLE, *(b.pod(f"p{i:02}", on="a", labels={keys.QOS_CLASS: "[b]\x1b[2J"}) for i in range(12))]
DOWN = [*MISTYPED, running("koord-scheduler", 0), running("koord-manager"), b.pod("waiting", "1")]


@pytest.fixture
def analyze(tmp_path, capsys, monkeypatch):
    def run(items, *options):
        (tmp_path / "dump.json").write_text(json.dumps({"kind": "List", "items": items}))
        return main(["analyze", str(tmp_path / "dump.json"), *options]), capsys.readouterr().out

    monkeypatch.setenv("COLUMNS", "200")
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    return run


@pytest.mark.parametrize(
    ("items", "statuses"), [(HEALTHY, [0, 0, 0]), (IDLE, [1, 0, 0]), (MISTYPED, [1, 1, 0]), (DOWN, [1, 1, 1])]
)
@pytest.mark.parametrize("output", [(), ("-o", "json")])
def test_fail_on_gates_by_severity(analyze, items, statuses, output):
    assert [analyze(items, "--fail-on", level, *output)[0] for level in ("info", "warning", "error")] == statuses
    assert analyze(items, *output)[0] == 0


def test_json_lists_findings_worst_first(analyze):
    findings = json.loads(analyze(DOWN, "-o", "json")[1])["findings"]

    assert [found["severity"] for found in findings] == ["error", *["warning"] * 12, "info"]
    assert [findings[0][part] for part in ("code", "kind", "name")] == [
        "component-down",
        "Deployment",
        "koord-scheduler",
    ]


def test_the_report_leads_with_a_dead_scheduler_and_groups_the_rest(analyze):
    text = analyze(DOWN)[1]
    expected = [
        "koord-scheduler has 0 of 2 replicas ready",
        "Fits now",
        "14 findings: 1 error, 12 warning, 1 info",
        "(class-label-mistyped), 12 found",
        r"'[b]\x1b[2J'",
        "and 2 more",
        "kubectl delete reservations.scheduling.koordinator.sh/r\n",
    ]
    assert [text.index(line) for line in expected] == sorted(text.index(line) for line in expected)


def test_no_findings_comes_with_what_was_not_checked(analyze):
    assert "No findings\nNo NodeMetric was found" in analyze(HEALTHY)[1]
    assert "No NodeMetric was found" in json.loads(analyze(HEALTHY, "-o", "json")[1])["findings_unchecked"][0]


def test_the_docs_list_every_code_with_its_severity():
    page = (Path(__file__).parents[2] / "docs" / "findings.md").read_text()
    rows = re.findall(r"^\| `([a-z-]+)` \| (info|warning|error) \|", page, re.MULTILINE)

    assert dict(rows) == RULES


def test_every_problem_has_its_templates_and_gives_their_values():
    trees = [ast.parse(path.read_text()) for path in Path(catalogue.__file__).parent.glob("*.py")]
    nodes = [node for tree in trees for node in ast.walk(tree)]
    used = {node.value.removeprefix("finding.") for node in nodes if isinstance(getattr(node, "value", 0), str)}
    for call in (node for node in nodes if getattr(getattr(node, "func", None), "id", "") == "problem"):
        given = {keyword.arg for keyword in call.keywords}
        for name in re.findall(r"(?:^|else )'([a-z-]+)'", ast.unparse(call.args[0])):
            assert {value for _, value, _ in wording.template(f"finding.{name}") if value} <= given, name
            if len(call.args) < 3 and "advice" not in given:
                assert not any(value for _, value, _ in wording.template(f"finding.{name}-fix")), name
                used.add(f"{name}-fix")

    assert {name for name in wording.catalogue("finding") if not name.startswith("without-")} <= used
