"""`koordweb analyze` on files. tests/dumps has every form and refusal."""

import gzip
import json

import pytest
import yaml

from tests.support import scene
from tests.support.console import koordweb

ITEMS = scene.five_situations()
JSON = json.dumps({"apiVersion": "v1", "items": ITEMS, "kind": "List"}, indent=2)


@pytest.fixture
def analyze(tmp_path):
    def run(content, *arguments):
        (tmp_path / "dump").write_bytes(content if isinstance(content, bytes) else content.encode())
        return koordweb("analyze", tmp_path / "dump", "-o", "json", *arguments, cwd=tmp_path)

    return run


def test_a_folder_a_file_and_standard_input_together_give_the_clean_result(analyze, tmp_path):
    clean = json.loads(analyze(JSON).stdout)
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder/first.yaml").write_text(yaml.safe_dump_all(json.loads(JSON)["items"][:8]))
    (tmp_path / "second.gz").write_bytes(gzip.compress(json.dumps(ITEMS[8:16]).encode()))

    done = koordweb("analyze", "folder", "second.gz", "-", "-o", "json", input=json.dumps(ITEMS[16:]), cwd=tmp_path)

    assert len(clean["pending"]) == 4
    assert json.loads(done.stdout) == clean


def test_a_file_that_cannot_be_used_is_named_with_the_cause(analyze):
    done = analyze(JSON[:5000])

    assert (done.returncode, done.stdout) == (2, "")
    assert "dump is not usable" in done.stderr and "cut short" in done.stderr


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
