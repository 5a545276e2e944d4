import pytest

from koordweb.sources.live import LiveSource
from tests.edits.rig import Relay, Rig
from tests.support.control_plane import started_control_plane


@pytest.fixture(scope="package")
def control_plane(tmp_path_factory):
    """One for all these files. Each test makes nodes of its own, and user `limited` may only read them."""
    with started_control_plane(tmp_path_factory.mktemp("edits"), crds=()) as plane:
        plane.grant("read-nodes", ["Node"])
        yield plane


@pytest.fixture
def rigged(control_plane, db):
    return lambda *arguments, **options: Rig(control_plane, *arguments, **options)


@pytest.fixture
def rig(rigged):
    return rigged()


@pytest.fixture
def relay():
    relays = []
    yield lambda rig: relays.append(Relay(rig)) or relays[-1]
    for started in relays:
        started.close()


@pytest.fixture
def around_patch(monkeypatch):
    """Has something happen just before, or just after, the next patch to a node. The patch itself is real."""
    annotate_node, hooks = LiveSource.annotate_node, {}

    def hooked(source, name, *arguments):
        before, after = hooks.pop(name, (None, None))
        if before:
            before()
        annotate_node(source, name, *arguments)
        if after:
            after()

    monkeypatch.setattr(LiveSource, "annotate_node", hooked)
    return lambda node, before=None, after=None: hooks.update({node: (before, after)})
