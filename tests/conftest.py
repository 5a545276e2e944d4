import os

import pytest
from hypothesis import settings

from tests.support.control_plane import started_control_plane

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="module")
def control_plane(tmp_path_factory):
    """An empty cluster with Koordinator's CRDs, shared by the tests of one file."""
    with started_control_plane(tmp_path_factory.mktemp("control-plane")) as plane:
        yield plane


def pytest_sessionfinish(session):
    skipped = session.config.pluginmanager.get_plugin("terminalreporter").stats.get("skipped")
    if skipped and os.environ.get("KOORDWEB_FORBID_SKIPS"):
        print(f"\n{len(skipped)} tests were skipped, and KOORDWEB_FORBID_SKIPS is set.")
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
