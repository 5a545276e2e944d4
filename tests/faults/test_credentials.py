"""Credentials rotate, expire and are refused."""

import json
import time
from datetime import UTC, datetime, timedelta

import pytest

from koordweb.kube.kinds import KINDS
from koordweb.sources import exec_plugin
from koordweb.sources.base import Unreachable
from koordweb.sources.live import LiveSource
from tests.faults.certificates import self_signed
from tests.faults.checks import ADMIN, CLUSTER, add_pod, assert_pages_answer, replace, write_kubeconfig
from tests.support.console import processes
from tests.support.programs import eventually

REFUSED = "it does not accept the credentials of context prod. Renew them."


class Plugin:
    """A credential plugin that does whatever it was last told, and counts its runs."""

    def __init__(self, folder):
        self._folder = folder
        script = ["-c", "echo $$ >> runs; . ./behaviour"]
        self.user = {"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "sh", "args": script}}

    def does(self, command):
        replace(self._folder / "behaviour", command)

    def gives(self, seconds=None, **status):
        if seconds:
            status["expirationTimestamp"] = (datetime.now(UTC) + timedelta(seconds=seconds)).isoformat()
        reply = {"apiVersion": self.user["exec"]["apiVersion"], "kind": "ExecCredential", "status": status}
        self.does(f"printf %s '{json.dumps(reply)}'")

    @property
    def runs(self):
        return len((self._folder / "runs").read_text().split())


@pytest.fixture
def plugin(tmp_path):
    return Plugin(tmp_path)


def source_with(user, folder, proxy):
    return LiveSource(str(write_kubeconfig(folder / "config", prod=({"server": proxy.url}, user))), CLUSTER)


def test_a_token_file_is_reread_before_a_401_and_after_one(rig, plane, proxy):
    proxy.tokens = dict.fromkeys(["first", "second"], ADMIN["token"])
    replace(rig.folder / "token", "first\n")
    rig.start({"tokenFile": "token"}).converges()

    replace(rig.folder / "token", "second\n")
    proxy.drop_watches("pods")
    eventually(lambda: proxy.seen("pods", "watch")[-1].token == "second")

    proxy.tokens = {"third": ADMIN["token"]}
    proxy.drop_watches()
    add_pod(plane)
    rig.page_says(f"The cluster is not being followed. The API server answered 401: {REFUSED}")
    assert_pages_answer(rig.client.get, REFUSED)

    replace(rig.folder / "token", "")
    rig.page_says("its token file token is empty or cannot be read.")

    replace(rig.folder / "token", "third")
    rig.converges()


def test_an_exec_credential_is_shared_until_it_is_refused(rig, plane, proxy, plugin):
    proxy.tokens = {"first": ADMIN["token"]}
    plugin.gives(token="first", seconds=240)
    rig.start(plugin.user).converges()
    LiveSource(str(rig.folder / "config"), CLUSTER).read_node("classes")
    assert plugin.runs == 1

    plugin.does("echo 'session of hunter2 expired' >&2; exit 3")
    proxy.tokens = {"second": ADMIN["token"]}
    proxy.drop_watches()
    add_pod(plane)
    eventually(lambda: all("status 3" in rig.feed(name).detail for name in ("nodes", "pods")))
    rig.page_says("its credential plugin sh ended with status 3.")
    assert "hunter2" not in rig.feed("pods").detail and rig.feed("pods").complete
    assert all(request.token for request in proxy.requests)

    plugin.gives(token="second")
    rig.converges()


def test_an_exec_credential_is_renewed_before_it_is_refused(proxy, plugin, tmp_path, monkeypatch):
    proxy.tokens = dict.fromkeys(["first", "second"], ADMIN["token"])
    plugin.gives(token="first", seconds=900)
    source, now = source_with(plugin.user, tmp_path, proxy), time.time
    source.read_node("classes")
    plugin.gives(token="second", seconds=1800)

    for seconds in (700, 850, 860):
        monkeypatch.setattr(time, "time", lambda seconds=seconds: now() + seconds)
        source.read_node("classes")

    assert ([request.token for request in proxy.requests], plugin.runs) == (["first", "first", "second", "second"], 2)


def test_a_refused_exec_certificate_is_replaced_within_the_request(
    plane, plugin, trusted_certificate, tmp_path, monkeypatch
):
    cluster = {"server": plane.url, "certificate-authority": str(plane.certificate)}
    source = LiveSource(str(write_kubeconfig(tmp_path / "config", prod=(cluster, plugin.user))), CLUSTER)
    fields = ("clientCertificateData", "clientKeyData")
    plugin.gives(**dict(zip(fields, self_signed("system:masters"), strict=True)))
    assert source._connection.address == plane.url

    monkeypatch.setattr("koordweb.sources.credentials.SHORTEST_LIFE_SECONDS", 0)
    plugin.gives(**dict(zip(fields, trusted_certificate, strict=True)))

    assert source.read_node("classes").resource_version
    assert plugin.runs == 2


def test_a_plugin_that_hangs_is_killed_with_its_children(proxy, plugin, tmp_path, monkeypatch):
    monkeypatch.setattr(exec_plugin, "TIMEOUT_SECONDS", 1)
    plugin.does("sleep 600 & echo $! > child; wait")

    with pytest.raises(Unreachable, match="its credential plugin sh did not finish within 1 s"):
        source_with(plugin.user, tmp_path, proxy).identify()

    eventually(lambda: int((tmp_path / "child").read_text()) not in processes())


@pytest.mark.parametrize(
    ("command", "said"), [("sh", "printed no ExecCredential"), ("./missing", "cannot be run: No such file")]
)
def test_a_broken_plugin_is_named_and_nothing_is_asked_anonymously(proxy, plugin, tmp_path, command, said):
    plugin.user["exec"]["command"] = command
    plugin.does("echo hunter2")

    with pytest.raises(Unreachable, match=said) as raised:
        source_with(plugin.user, tmp_path, proxy).identify()

    assert "hunter2" not in str(raised.value) and proxy.requests == []


def test_a_forbidden_kind_is_granted_and_taken_away_again(rig, plane, proxy):
    plane.grant("all-but-pods", [kind for kind in KINDS if kind != "Pod"])
    rig.start({"token": "limited-token"})
    rig.page_says("Grant list and watch on pods.", path="pending/")
    rig.page_says("/nodes/classes/")
    assert_pages_answer(rig.client.get)

    plane.grant("pods", ["Pod"])
    rig.converges()

    plane.call("DELETE", "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/pods")
    eventually(lambda: proxy.drop_watches("pods") or rig.feed("pods").state == "forbidden")
    rig.page_says("Grant list and watch on pods.", path="pending/")
    assert_pages_answer(rig.client.get)
