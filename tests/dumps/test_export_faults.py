"""An export from an API server that falters."""

import io
import json

import pytest

from koordweb.sources import export
from koordweb.sources.base import Batch, Expired, Identity, SourceError
from tests.dumps.samples import CLEAN, ITEMS, kept, read
from tests.support import scene


class Faltering:
    """Each kind's errors are raised in turn, after its first page."""

    def __init__(self, items, **errors):
        self.items, self.errors = items, errors

    def identify(self):
        return Identity("", "v1.31.4")

    def list(self, feed):
        own = [item for item in self.items if item["kind"] == feed.kind.name and not feed.optional]
        found = [(feed.kind.read(json.dumps(item).encode()), True) for item in own]
        yield Batch(found[:2])
        if errors := self.errors.get(feed.kind.name):
            raise errors.pop()
        yield Batch(found[2:], "1")


@pytest.fixture
def exported(monkeypatch):
    monkeypatch.setattr(export, "_PAUSES_SECONDS", (0, 0, 0))

    def run(items=ITEMS, **errors):
        out = io.BytesIO()
        export.write_export(Faltering(items, **errors), "test", out, lambda *_: None)
        return read(out.getvalue())

    return run


def test_a_list_that_breaks_off_is_begun_again(exported):
    dump = exported(Pod=[Expired("410"), SourceError("503"), SourceError("503")])

    assert (kept(dump), dump.unread) == (CLEAN, {})


def test_a_list_that_keeps_failing_is_missing_rather_than_partial(exported):
    dump = exported(Pod=[SourceError("The API server answered 500.")] * 4)

    assert dump.unread == {"Pod": "The pods could not be read. The API server answered 500."}
    assert "Pod" not in dump.by_kind


def test_an_object_that_cannot_be_decoded_is_still_known_to_be_there(exported):
    dump = exported([*ITEMS, scene.pod("bad", "two", on="classes")])

    assert "Pod default/bad could not be read" in dump.bad_objects[0].problem
    assert [pod.node for pod in dump.by_kind["Pod"] if pod.name == "bad"] == ["classes"]
