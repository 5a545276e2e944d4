from datetime import timedelta

import pytest
from django.conf import settings

from koordweb.analysis import results
from koordweb.inventory import readers, sync
from koordweb.jobs import backoff
from koordweb.sources import credentials
from koordweb.sources.feeds import feeds_for
from tests.faults import checks
from tests.faults.certificates import self_signed
from tests.faults.proxy import started_proxy
from tests.faults.rig import Rig
from tests.support import scene
from tests.support.control_plane import CUSTOM_KINDS, started_control_plane

_KINDS = ("Node", "Pod", "Namespace", "NodeMetric", "Reservation", "Device", "ConfigMap", "Deployment")


def _some_feeds(deployments=()):
    """A third of the threads and requests. The tests of real processes follow every kind."""
    return [feed for feed in feeds_for(deployments) if feed.kind.name in _KINDS and not feed.optional]


@pytest.fixture(scope="package")
def trusted_certificate():
    return self_signed("system:masters")


@pytest.fixture(scope="package")
def plane(tmp_path_factory, trusted_certificate):
    """It lacks the Device CRD. Pods bypass the watch cache, so that compacting etcd expires their cursors."""
    folder = tmp_path_factory.mktemp("faults")
    (folder / "clients.crt").write_text(trusted_certificate[0])
    flags = {"watch-cache-sizes": "pods#0", "client-ca-file": folder / "clients.crt"}
    with started_control_plane(folder, CUSTOM_KINDS.keys() - {"Device"}, apiserver_flags=flags) as plane:
        scene.create_all(plane, scene.five_situations())
        yield plane


@pytest.fixture
def proxy(plane):
    with started_proxy(plane) as proxy:
        yield proxy


@pytest.fixture
def rig(plane, proxy, tmp_path, transactional_db, signed_in, monkeypatch, caplog):
    monkeypatch.setattr(settings, "DATA_DIR", tmp_path)
    for module in (sync, checks):
        monkeypatch.setattr(module, "feeds_for", _some_feeds)
    monkeypatch.setattr(backoff, "FIRST_SECONDS", 0.05)
    monkeypatch.setattr(backoff, "LONGEST_SECONDS", 0.8)
    monkeypatch.setattr(credentials, "SHORTEST_LIFE_SECONDS", 0.5)
    monkeypatch.setattr(readers, "RECHECK_SECONDS", 0.5)
    monkeypatch.setattr(sync, "_HEARTBEAT_SECONDS", 0.1)
    monkeypatch.setattr(results, "STALE_AFTER", timedelta(seconds=0.7))
    rig = Rig(plane, proxy, tmp_path, signed_in("viewer"))
    yield rig
    rig.stop()
    assert [record.getMessage() for record in caplog.get_records("call") if record.exc_info] == []
