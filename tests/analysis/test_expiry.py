"""What is cached expires with the code that made it, whatever the version."""

import shutil

from koordweb.analysis.models import Analysis, NodeResult
from koordweb.analysis.rows import FORMAT
from koordweb.fingerprints import code_fingerprint
from koordweb.inventory.models import FeedState
from tests.support.mirrored import stored
from tests.support.programs import ROOT


def test_a_changed_rule_expires_results_and_only_the_vocabulary_expires_lists(tmp_path, monkeypatch):
    package = shutil.copytree(ROOT / "koordweb", tmp_path / "koordweb", ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.setattr("koordweb.fingerprints._PACKAGE", package)

    def fingerprints():
        return [code_fingerprint.__wrapped__(*folders) for folders in (("kube", "engine", "analysis"), ("kube",))]

    def expired_by(module):
        before = fingerprints()
        with (package / module).open("a") as file:
            file.write("CORRECTED = True\n")
        return [old != new for old, new in zip(before, fingerprints(), strict=True)]

    assert fingerprints() == [FORMAT, code_fingerprint("kube")]
    assert expired_by("engine/plugins/__init__.py") == expired_by("analysis/rows.py") == [True, False]
    assert expired_by("kube/meta.py") == [True, True]
    assert expired_by("web/urls.py") == [False, False]


def test_expired_results_are_not_shown_and_quiet_nodes_are_judged_again(mirrored):
    right = stored(mirrored)
    Analysis.objects.update(format="of other code")
    NodeResult.objects.update(digest=0, body=b"what an earlier rule gave")

    assert not mirrored.results.nodes()
    assert stored(mirrored.settle())["nodes"] == right["nodes"]
    assert set(FeedState.objects.values_list("schema_hash", flat=True)) == {code_fingerprint("kube")}
