"""Made-up and damaged dumps. The reader gives the objects or a `DumpError`, wherever its chunks happen to end."""

import contextlib
import gzip
import json

import msgspec
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from koordweb.sources.documents import NotDocuments, read_documents
from koordweb.sources.dumps import DumpError, json_items
from koordweb.sources.dumps.text import as_utf8, without_logs
from koordweb.sources.dumps.yaml_json import yaml_as_json
from tests.dumps.samples import ITEMS, as_json, as_tar, as_yaml, as_zip, listed, read

TRICKS = [
    '"',
    "\\",
    "},{",
    "]}",
    "\n---\n",
    '"items":',
    "==== START logs for x ====",
    "é",
    "😀",
    "1.10",
    "yes",
    "<<",
    "",
]
TEXT = st.lists(st.sampled_from(TRICKS), max_size=3).map("".join)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-(10**17), 10**17) | st.sampled_from([0.5, -12.25]) | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT.map("k{}".format), inner, max_size=3),
    max_leaves=6,
)
OBJECTS = st.lists(st.fixed_dictionaries({"kind": st.just("Thing"), "spec": VALUES}), max_size=4)
FEW = ITEMS[4:7]
SEEDS = [
    as_json(FEW),
    as_yaml(FEW),
    gzip.compress(as_json(FEW)),
    as_zip({"a": as_yaml(FEW)}),
    as_tar({"a": as_json(FEW)}),
]
SPLICES = st.sampled_from(
    [t.encode() for t in TRICKS] + [b"\0", b"\xff", b"*a", b"&a ", b"\\ud800", b"1e999", b"NaN", b"!!int ", b"null"]
)


def in_pieces(content, size):
    return [content[start : start + size] for start in range(0, len(content), size)]


def split(chunks):
    """With so small a window that every value straddles its end."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_items, "_AHEAD_BYTES", 4)
        patch.setattr(json_items.limits, "LARGEST_OBJECT_BYTES", 10_000)
        return [json.loads(e.raw) for e in json_items.items_of(chunks) if isinstance(e, json_items.Item)]


@given(
    st.lists(OBJECTS, max_size=3),
    st.sampled_from([None, 0, 4]),
    st.sampled_from(["utf-8", "utf-16"]),
    st.integers(4, 40),
)
def test_json_splits_into_what_was_written(lists, indent, encoding, size):
    text = "".join(json.dumps(listed(items), indent=indent, ensure_ascii=bool(indent)) for items in lists)

    assert split(as_utf8(in_pieces(text.encode(encoding), size))) == [item for items in lists for item in items]


@given(st.lists(OBJECTS, max_size=3), st.sampled_from(["", "---\n"]), st.integers(1, 40))
def test_yaml_splits_into_what_was_written(lists, separator, size):
    text = separator.join(yaml.safe_dump(json.loads(json.dumps(listed(items))), allow_unicode=True) for items in lists)

    assert split(yaml_as_json(in_pieces(text.encode(), size), is_dump=True)) == [i for items in lists for i in items]


@given(st.lists(st.binary(max_size=20) | SPLICES, max_size=4), st.integers(1, 700))
def test_logs_are_dropped_wherever_the_chunks_end(logs, size):
    block = b"x" * 700 + b"\n==== START logs for c ====\n%s==== END logs for c ====\n"

    kept = b"".join(without_logs(in_pieces(b"".join(block % log for log in logs), size)))

    assert kept == (b"x" * 700 + b"\n") * len(logs)


@settings(max_examples=300)
@given(st.sampled_from(SEEDS), st.lists(st.tuples(st.integers(0, 4000), st.integers(0, 9), SPLICES), max_size=3))
def test_damage_gives_objects_or_a_message(content, edits):
    for place, removed, added in edits:
        at = place % len(content)
        content = content[:at] + added + content[at + removed :]

    with contextlib.suppress(NotDocuments):
        assert isinstance(read_documents(content), list)
    try:
        dump = read(content)
    except DumpError as error:
        assert str(error).startswith("dump")
    else:
        assert dump.by_kind["Node"] and msgspec.json.encode([list(dump.objects), dump.report()])
