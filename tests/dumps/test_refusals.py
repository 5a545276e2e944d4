"""Dumps that are cut short, damaged or past a limit."""

import gzip
import io
import lzma
import re
import tracemalloc
import zipfile
from functools import reduce

import pytest

from koordweb.sources.documents import NotDocuments, read_documents
from koordweb.sources.dumps import DumpError, limits, read_streams
from tests.dumps.samples import ITEMS, JSON, YAML, as_json, as_tar, as_yaml, as_zip, read
from tests.support import scene
from tests.support.programs import ROOT

BOMB = "items:\n- &a0 [x]\n" + "".join(f"- &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12))
WIDE_BOMB = f"kind: Node\na: &a {'x' * 100_000}\nb: [{'*a, ' * 1000}]\n"
TWO_FILES = {"a.json": JSON, "b.json": JSON}


def system(uid):
    return as_json([{"kind": "Namespace", "metadata": {"name": "kube-system", "uid": uid}}])


@pytest.mark.parametrize(
    "whole",
    [JSON, YAML[: YAML.rindex(b"\nmetadata:")], JSON.decode().encode("utf-16"), gzip.compress(YAML), as_zip(TWO_FILES)],
    ids=["json", "yaml", "utf-16", "gzip", "zip"],
)
def test_no_cut_is_taken_for_the_whole(whole):
    for length in (*range(0, len(whole) - 8, len(whole) // 60), *range(len(whole) - 8, len(whole) - 2)):
        with pytest.raises(DumpError, match=r"^dump"):
            read(whole[:length])


def test_a_tar_that_is_cut_between_its_files_is_refused():
    whole = as_tar(TWO_FILES)
    second = whole.index(b"b.json")

    for cut in (whole[:second], whole[: second + 100], whole[: second + 600], as_tar(TWO_FILES, "w:gz")[:-3]):
        with pytest.raises(DumpError, match="cut short"):
            read(cut)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "holds no Kubernetes objects .*it is empty"),
        (b"NAME   STATUS\nnode-a Ready\n", "holds no Kubernetes objects.*-o json"),
        (as_zip({"a.json": JSON, "b.json": JSON[:900]}), r"dump:b.json .* line \d+: it ends in the middle"),
        (YAML[:3000] + b"\n" + YAML, "cut short"),
        (YAML + YAML[:3000], "cut short"),
        (JSON + b"==== START logs for container c of pod a/b ====\nstarting", "middle of a container's logs"),
        (JSON + YAML, "other text follows a document"),
        (b'{"kind": "Node",\n "spec": {,}}', "line 2"),
        (b'{"kind": "Node", "spec": NaN}', "NaN"),
        (YAML + b"kind: Node\nmetadata: {name: a}\n", "Put `---` before it"),
        (b'{"items": [], "items": []}', "repeats the key"),
        (b"Warning: " * 500, "holds no Kubernetes objects"),
        (reduce(lambda inner, _: gzip.compress(inner), range(6), JSON), "packed more than 4 times"),
        (lzma.compress(JSON), "packed with xz"),
        (as_zip(TWO_FILES, zipfile.ZIP_BZIP2), "other than deflate"),
        (JSON + system("one") + system("two"), "another cluster"),
        (b'{"koordwebFormat": 2, "items": []}', "format 2.*Upgrade"),
        (b'{"koordwebFormat": 1, "items": []}', "damaged `capture`"),
        (as_json([scene.pod("alone", "1")]), "holds no Nodes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_refusal_names_the_cause(content, words):
    with pytest.raises(DumpError, match=words):
        read(content)


NBSP = "\xa0".encode()


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"```yaml\n" + YAML + b"```\n", "line 1: it has a Markdown fence"),
        (b"```json\n" + JSON + b"```\n", "Markdown fence"),
        (JSON + b"```\n", "Markdown fence"),
        (b"// saved on Monday\n" + JSON, "// comments"),
        (JSON.replace(b'"items": [', b'"items": [ // all of them'), "line 3: .* // comments"),
        (JSON.replace(b'"kind": "Node",', b'"kind": "Node", // the first', 1), "// comments"),
        (YAML.replace(b": ", b":" + NBSP, 1), "no-break spaces"),
        (YAML.replace(b"\n    ", b"\n" + NBSP * 4), "no-break spaces"),
        (JSON.replace(b'"kind": "Node"', b'"kind":' + NBSP + b'"Node"'), "no-break spaces"),
        (YAML.replace(b"\n  ", b"\n\t"), "not tabs"),
        (YAML + b"#" * 70_000 + b"\n---\nkind: Pod\nspec:\n\tpriority: 1\n", "not tabs"),
        (b"kind: Node\nmetadata: {name: a}\nkind: Node\nmetadata: {name: b}\n", "line 3: .* Put `---` before it"),
        (BOMB.encode(), "aliases expand too far"),
        (WIDE_BOMB.encode(), "aliases expand too far"),
        (b"kind: Node\nspec: &a [*a]\n", "aliases expand too far"),
        (b"kind: " + b"[" * 200 + b"]" * 200, "nests deeper"),
        (b'{"kind":' + b"[" * 100_000, "nests deeper"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_slip_or_a_limit_is_named_alike_in_a_dump_and_a_manifest(content, words):
    for reader, refusal in ((read, DumpError), (read_documents, NotDocuments)):
        with pytest.raises(refusal, match=words) as raised:
            reader(content)
        assert "cut short" not in str(raised.value)


@pytest.mark.parametrize(
    ("limit", "value", "content", "words"),
    [
        ("LARGEST_FILE_BYTES", 1024, JSON, "larger than 1 KiB"),
        ("LARGEST_UNPACKED_BYTES", 1024, gzip.compress(JSON), "unpacks to more than 1 KiB"),
        ("LARGEST_KEPT_BYTES", 1024, JSON, "keeps larger than 1 KiB"),
        ("LARGEST_INDEX_BYTES", 1024, as_zip(dict.fromkeys(map(str, range(50)), b"")), "an index of more than 1 KiB"),
        ("MOST_FILES", 1, as_tar(TWO_FILES), "1 files"),
        ("MOST_OBJECTS", 5, JSON, "more than 5 objects"),
        ("MOST_OBJECTS", 5, b"[]" * 6, "more than 5 objects"),
        ("MOST_BAD_OBJECTS", 1, as_json([*ITEMS, 1, 2]), "more than 1 objects unreadable"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_limit_holds(monkeypatch, limit, value, content, words):
    monkeypatch.setattr(limits, limit, value)

    with pytest.raises(DumpError, match=words):
        read(content)


def test_the_docs_state_the_limits():
    stated = re.search(r"## Limits\n(.*?)\n## ", (ROOT / "docs/dumps.md").read_text(), re.DOTALL)[1]

    for name, value in vars(limits).items():
        if isinstance(value, int):
            assert (limits.size(value) if name.endswith("BYTES") else f"{value:,}") in stated, name


class Repeating(io.RawIOBase):
    """A file far larger than the memory that reading it may take."""

    def __init__(self, start, piece, times, end=b""):
        self.pieces = (piece if 0 < n <= times else end if n else start for n in range(times + 2))
        self.current = io.BytesIO()

    def readable(self):
        return True

    def readinto(self, buffer):
        if not (count := self.current.readinto(buffer)):
            self.current = io.BytesIO(next(self.pieces, b""))
        return count or self.current.readinto(buffer)


def peak_mib_and_outcome(*parts):
    tracemalloc.start()
    try:
        outcome = len(list(read_streams([("big.json", io.BufferedReader(Repeating(*parts)))]).objects))
    except DumpError as error:
        outcome = str(error)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak >> 20, outcome


PADDED = scene.node("a") | {"padding": "x" * 500_000}
PADDED_YAML = as_yaml([PADDED]).partition(b"items:\n")[2].partition(b"\nkind: List")[0] + b"\n"


@pytest.mark.parametrize(
    "parts",
    [
        (b'{"items": [{"kind": "Lease"}', b"," + as_json([PADDED]), 300, b'], "kind": "List"}'),
        (b"apiVersion: v1\nitems:\n", PADDED_YAML, 300, b"kind: List\n"),
    ],
    ids=["json", "yaml"],
)
def test_a_list_of_150_megabytes_is_never_held_whole(parts):
    peak, objects = peak_mib_and_outcome(*parts)

    assert (objects, peak < 80) == (1, True), peak


@pytest.mark.parametrize(
    ("start", "piece", "words"),
    [
        (b'{"kind": "Node", "a": "', b"x" * 2**20, "larger than 16 MiB"),
        (b"kind: Node\na: ", b"x" * 2**20, "larger than 16 MiB"),
        (gzip.compress(b"["), gzip.compress(b" " * 2**24), "500 times its size"),
    ],
    ids=["json", "yaml", "gzip"],
)
def test_an_endless_value_is_refused_in_bounded_memory(start, piece, words):
    peak, refusal = peak_mib_and_outcome(start, piece, 10**9)

    assert words in refusal and "cut short" not in refusal and peak < 80
