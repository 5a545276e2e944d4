"""A kubeconfig means to koordweb what it means to kubectl."""

import base64
import json
import os
import select
import socket
import socketserver
import ssl
import subprocess
import tempfile
import threading
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest
import urllib3
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from koordweb.sources.base import Forbidden, SourceError, Unreachable
from koordweb.sources.feeds import feeds_for
from koordweb.sources.live import LiveSource
from tests.faults.checks import ADMIN, CLUSTER, write_kubeconfig
from tests.support.programs import eventually, program

RBAC = "rbac.authorization.k8s.io"
PODS = next(feed for feed in feeds_for() if feed.kind.name == "Pod")


def inline(pem):
    return base64.b64encode(pem.encode()).decode()


@pytest.fixture
def source(tmp_path):
    return lambda cluster, user: LiveSource(str(write_kubeconfig(tmp_path / "config", prod=(cluster, user))), CLUSTER)


@pytest.fixture
def real(plane):
    return {"server": plane.url, "certificate-authority": str(plane.certificate)}


@contextmanager
def serving(server):
    server.daemon_threads, server.seen = True, []
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    with server:
        try:
            yield server
        finally:
            server.shutdown()


class Version(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.seen.append(self.headers)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b'{"gitVersion": "v1.30.0", "metadata": {}}')

    def log_message(self, *_):
        pass


def old_authority(name):
    """As older EKS and GKE made them: no key identifiers. Gives its PEM, and that of a server called `localhost`."""
    now, issuer = datetime.now(UTC), x509.Name.from_rfc4514_string(f"CN={name}")
    root, leaf = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))

    def signed(subject, key, extension):
        builder = x509.CertificateBuilder(issuer, subject, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
        return builder.add_extension(extension, True).sign(root, hashes.SHA256()).public_bytes(Encoding.PEM).decode()

    names = x509.SubjectAlternativeName([x509.DNSName("localhost")])
    server = signed(x509.Name.from_rfc4514_string("CN=server"), leaf, names)
    key = leaf.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()).decode()
    return signed(issuer, root, x509.BasicConstraints(True, None)), server + key


@pytest.fixture
def old_cluster(tmp_path):
    authority, pem = old_authority("kubernetes")
    (tmp_path / "server.pem").write_text(pem)
    tls, server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ThreadingHTTPServer(("127.0.0.1", 0), Version)
    tls.load_cert_chain(tmp_path / "server.pem")
    server.socket = tls.wrap_socket(server.socket, server_side=True)
    with serving(server):
        address = f"https://localhost:{server.server_port}"
        yield {"server": address, "certificate-authority-data": inline(authority)}, server.seen


class Tunnel(socketserver.StreamRequestHandler):
    """A SOCKS5 and HTTP proxy that wants a password, and leads to its server's `target` whatever it is asked for."""

    rbufsize = 0

    def handle(self):
        self.server.seen.append(self.socks() if self.rfile.read(1) == b"\x05" else self.connect())
        with socket.create_connection(("127.0.0.1", self.server.target)) as far, suppress(ConnectionError):
            other = {far: self.request, self.request: far}
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
                other[ready].sendall(data)

    def counted(self):
        return self.rfile.read(self.rfile.read(1)[0]).decode()

    def socks(self):
        self.counted()
        self.wfile.write(b"\x05\x02")
        self.rfile.read(1)
        login = f"{self.counted()}:{self.counted()}"
        self.wfile.write(b"\x01\x00")
        host = self.counted() if self.rfile.read(4)[3] == 3 else socket.inet_ntoa(self.rfile.read(4))
        self.rfile.read(2)
        self.wfile.write(b"\x05\x00\x00\x01" + bytes(6))
        return host, login

    def connect(self):
        first, *lines = (line.decode().split() for line in iter(self.rfile.readline, b"\r\n"))
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        login = next(line[2] for line in lines if line[0].lower() == "proxy-authorization:")
        return first[1].partition(":")[0], base64.b64decode(login).decode()


def test_every_request_is_made_as_the_impersonated_user(plane, real, source):
    rules = [{"apiGroups": [""], "resources": ["nodes"], "verbs": ["get"]}]
    plane.call("POST", f"/apis/{RBAC}/v1/clusterroles", {"metadata": {"name": "readers"}, "rules": rules})
    binding = {"roleRef": {"kind": "ClusterRole", "name": "readers"}, "subjects": [{"kind": "Group", "name": "a, b"}]}
    plane.call("POST", f"/apis/{RBAC}/v1/clusterrolebindings", {"metadata": {"name": "readers"}, **binding})

    with closing(source(real, ADMIN | {"as": "zoë", "as-groups": ["first", "a, b"]})) as reader:
        version = eventually(lambda: reader.read_node("classes"), errors=Forbidden).resource_version
        for refused in (
            lambda: reader.annotate_node("classes", {"a": "b"}, version),
            lambda: reader.rehearse("classes", {"a": "b"}),
            lambda: next(reader.list(PODS)),
            lambda: next(reader.watch(PODS, version)),
        ):
            with pytest.raises(Forbidden, match='User "zoë" cannot'):
                refused()


def test_the_api_server_sees_the_identity_that_it_sees_from_kubectl(plane, real, source, tmp_path):
    extra = {"acme.io/on call": ["a", "b"], "scopes": ["view"]}
    connection = source(real, ADMIN | {"as": "zoë", "as-uid": "7", "as-groups": ["x", "y"], "as-user-extra": extra})
    login = connection._connection._credentials.login()
    kubectl = [program("kubectl"), "--kubeconfig", tmp_path / "config", "--cache-dir", tmp_path]

    theirs = subprocess.run([*kubectl, "auth", "whoami", "-o", "json"], capture_output=True, check=True).stdout
    with login.new_pool() as pool:
        review = f"{plane.url}/apis/authentication.k8s.io/v1/selfsubjectreviews"
        ours = pool.request("POST", review, json={}, headers=login.headers).json()

    assert ours["status"] == json.loads(theirs)["status"]
    assert ours["status"]["userInfo"]["extra"] == extra


@pytest.mark.parametrize(
    ("cluster", "user", "said"),
    [
        ({}, {"as-groups": ["readers"]}, "no user to act as"),
        ({}, {"as": "ana", "as-groups": "readers"}, "as-groups"),
        ({}, {"as": "ana\nImpersonate-Group: system:masters"}, "line break"),
        ({}, {"auth-provider": {"name": "azure"}}, "auth-provider gave no token"),
        ({}, {"client-certificate": "gone.crt"}, "client-certificate file gone.crt is empty or cannot be read"),
        ({}, {"exec": {"apiVersion": "v1", "command": "./gone", "installHint": "Ask\nIT."}}, "runs. Ask IT."),
        ({"certificate-authority-data": inline("words")}, {}, "certificate authority cannot be used"),
        ({"proxy-url": "ftp://me:hunter2@127.0.0.1"}, {}, "proxy must begin with"),
    ],
)
def test_what_cannot_be_honoured_is_named_and_nothing_is_sent(old_cluster, source, cluster, user, said):
    with pytest.raises(Unreachable, match=said) as raised:
        source(old_cluster[0] | cluster, user).identify()

    assert "hunter2" not in str(raised.value) and old_cluster[1] == []


def test_an_authority_without_a_key_identifier_is_trusted(old_cluster, source, monkeypatch):
    as_on_python_3_13 = partial(urllib3.util.create_urllib3_context, verify_flags=ssl.VERIFY_X509_STRICT)
    monkeypatch.setattr(urllib3.util, "create_urllib3_context", as_on_python_3_13)

    assert source(old_cluster[0], ADMIN).identify().version == "v1.30.0"


@pytest.mark.parametrize(
    "change",
    [
        {"tls-server-name": "another"},
        {"certificate-authority-data": inline(old_authority("kubernetes")[0])},
        {"certificate-authority-data": ""},
    ],
    ids=["name", "chain", "system"],
)
def test_the_name_and_the_chain_are_checked_unless_that_is_turned_off(old_cluster, source, change):
    cluster, seen = old_cluster
    with pytest.raises(SourceError, match="CERTIFICATE_VERIFY_FAILED"):
        source(cluster | change, ADMIN).identify()
    assert seen == []

    with pytest.warns(match="Unverified"):
        assert source(cluster | change | {"insecure-skip-tls-verify": True}, ADMIN).identify().version


def test_an_identity_provider_is_not_believed_without_its_certificate(old_cluster, source):
    cluster, seen = old_cluster
    expired = "e30." + inline('{"exp":1}') + ".x"
    provider = {"name": "oidc", "config": {"id-token": expired, "idp-issuer-url": cluster["server"]}}

    with pytest.raises(Unreachable, match="CERTIFICATE_VERIFY_FAILED"):
        source(cluster, {"auth-provider": provider}).identify()

    assert seen == []


@pytest.mark.parametrize("scheme", ["socks5", "http"])
def test_a_proxy_gets_its_password_and_resolves_the_name_whatever_no_proxy_says(
    plane, real, source, scheme, monkeypatch
):
    monkeypatch.setenv("no_proxy", "*")
    with serving(socketserver.ThreadingTCPServer(("127.0.0.1", 0), Tunnel)) as tunnel:
        tunnel.target = urlsplit(plane.url).port
        proxy = f"{scheme}://me:p%40ss@127.0.0.1:{tunnel.server_address[1]}"
        server = f"https://localhost:{tunnel.target}"
        proxied = real | {"server": server, "tls-server-name": "kubernetes.default", "proxy-url": proxy}
        with closing(source(proxied, ADMIN)) as live:
            assert next(live.watch(PODS, live.read_node("classes").resource_version)).cursor

    assert set(tunnel.seen) == {("localhost", "me:p@ss")}
    with pytest.raises(Unreachable, match="cannot be reached") as raised:
        source(proxied, ADMIN).identify()
    assert "p%40ss" not in str(raised.value)


def test_compression_can_be_disabled_and_an_empty_file_is_passed_over(old_cluster, tmp_path):
    cluster, seen = old_cluster
    (tmp_path / "empty").touch()
    for disabled in (False, True):
        path = write_kubeconfig(tmp_path / "config", prod=(cluster | {"disable-compression": disabled}, ADMIN))
        LiveSource(f"{tmp_path / 'empty'}{os.pathsep}{path}", CLUSTER).identify()
        assert ("gzip" in seen[-1]["Accept-Encoding"]) != disabled


def test_an_inline_key_leaves_no_copy_on_disk(real, source, trusted_certificate, tmp_path, monkeypatch):
    (tmp_path / "tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "tmp"))
    user = dict(zip(("client-certificate-data", "client-key-data"), map(inline, trusted_certificate), strict=True))

    assert source(real, user).read_node("classes").resource_version
    assert list((tmp_path / "tmp").iterdir()) == []
