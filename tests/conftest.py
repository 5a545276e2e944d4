import os

import pytest
from django.contrib.auth.models import User
from django.test import Client
from hypothesis import settings

from koordweb.accounts.credentials import create_token
from koordweb.kube.messages import Message
from tests.support import scene
from tests.support.control_plane import started_control_plane
from tests.support.mirrored import Mirrored

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="module")
def control_plane(tmp_path_factory):
    """An empty cluster with Koordinator's CRDs, shared by the tests of one file."""
    with started_control_plane(tmp_path_factory.mktemp("control-plane")) as plane:
        yield plane


@pytest.fixture
def mirrored(db):
    """The five core situations, as cluster `test`."""
    return Mirrored().list(scene.five_situations()).settle()


@pytest.fixture
def api(db):
    return Client(headers={"Authorization": f"Bearer {create_token('tests', 'viewer')}"})


@pytest.fixture
def signed_in(db):
    def sign_in(role, cluster=""):
        user = User.objects.create_user(f"{role}-{User.objects.count()}")
        user.grants.create(role=role, cluster=cluster)
        client = Client()
        client.force_login(user, "django.contrib.auth.backends.ModelBackend")
        return client

    return sign_in


def pytest_sessionfinish(session):
    if hasattr(session.config, "workerinput"):
        return
    skipped = session.config.pluginmanager.get_plugin("terminalreporter").stats.get("skipped")
    if skipped and os.environ.get("KOORDWEB_FORBID_SKIPS"):
        print(f"\n{len(skipped)} tests were skipped, and KOORDWEB_FORBID_SKIPS is set.")
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


def _glued(message):
    raise AssertionError(f"{message!r} was used as text. Only `koordweb.wording` makes a sentence of it.")


Message.__str__ = _glued
