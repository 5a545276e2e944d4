"""`koordweb analyze` on files as people bring them."""

import gzip
import json

import pytest
import yaml

from tests.support import scene
from tests.support.console import koordweb

ITEMS = scene.five_situations()
JSON = json.dumps({"apiVersion": "v1", "items": ITEMS, "kind": "List"}, indent=2)
YAML = yaml.safe_dump(json.loads(JSON))
FORMS = {
    "gzip": gzip.compress(JSON.encode()),
    "utf-16 with CRLF": JSON.replace("\n", "\r\n").encode("utf-16"),
    "utf-8 with a BOM": YAML.encode("utf-8-sig"),
    "yaml with bare timestamps": YAML.replace("updateTime: '", "updateTime: ").replace("+00:00'", "Z").encode(),
    "yaml documents": yaml.safe_dump_all(json.loads(JSON)["items"]).encode(),
    "appended yaml": (YAML + YAML).encode(),
    "a bare array": json.dumps(ITEMS).encode(),
    "nulls": JSON.replace('"labels": {}', '"labels": null').encode(),
}
BOMB = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12))


@pytest.fixture
def analyze(tmp_path):
    def run(content, *arguments):
        (tmp_path / "dump").write_bytes(content if isinstance(content, bytes) else content.encode())
        return koordweb("analyze", tmp_path / "dump", "-o", "json", *arguments, cwd=tmp_path)

    return run


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_clean_result(analyze, form):
    clean = json.loads(analyze(JSON).stdout)

    assert len(clean["pending"]) == 4
    assert json.loads(analyze(FORMS[form]).stdout) == clean


def test_standard_input(analyze):
    assert koordweb("analyze", "-", "-o", "json", input=JSON).stdout == analyze(JSON).stdout


@pytest.mark.parametrize(
    ("content", "words"),
    [
        pytest.param("", "holds no Kubernetes objects", id="empty"),
        pytest.param(JSON[:5000], "cut short", id="cut json"),
        pytest.param(gzip.compress(JSON.encode())[:200], "cannot be read", id="cut gzip"),
        pytest.param(YAML[: YAML.index("\n- ", 2000) + 1], "cut short", id="cut yaml"),
        pytest.param(BOMB, "aliases expand too far", id="aliases"),
        pytest.param("a: " + "[" * 200 + "]" * 200, "nests deeper", id="deep yaml"),
        pytest.param("[" * 100_000, "not usable", id="deep json"),
        pytest.param(json.dumps(scene.pod("alone", "1")), "holds no Nodes", id="no nodes"),
    ],
)
def test_a_file_that_cannot_be_used_is_named_with_the_cause(analyze, content, words):
    done = analyze(content)

    assert (done.returncode, done.stdout) == (2, "")
    assert "dump" in done.stderr and words in done.stderr


def test_a_malformed_object_is_named_and_leaves_its_node_unknown(analyze):
    done = analyze(json.dumps([*ITEMS, scene.pod("bad", "two", on="counted-once")]))

    verdicts = {pod["name"]: pod["verdict"] for pod in json.loads(done.stdout)["pending"]}
    assert "Pod default/bad could not be read: Expected a quantity" in done.stderr
    assert (verdicts["six"], verdicts["pinned"]) == ("unknown", "blocked")


def test_a_time_without_a_zone_is_refused(analyze):
    assert "is not an RFC 3339 time" in analyze(JSON, "--at", "2026-01-01T00:00:00").stderr


def test_a_misspelt_kind_is_named_rather_than_dropped(analyze):
    done = analyze(json.dumps([*ITEMS, scene.pod("odd", "1", on="counted-once") | {"kind": "POD "}]))

    assert "Pod default/odd could not be read: its kind is written 'POD '" in done.stderr
