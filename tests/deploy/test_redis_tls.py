"""`rediss://` against a real redis-server, whose certificate is for localhost alone."""

import socket
from datetime import UTC, datetime, timedelta

import pytest
from celery import Celery
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from kombu.exceptions import OperationalError

from koordweb.environment import redis_url
from tests.support.console import environment, koordweb
from tests.support.programs import eventually, free_port, program, running


@pytest.fixture(scope="module")
def redis(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("redis"), free_port()
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=cache")
    now, day, pem = datetime.now(UTC), timedelta(days=1), folder / "redis.pem"
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), critical=False)
        .sign(key, hashes.SHA256())
    )
    private = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    pem.write_bytes(certificate.public_bytes(Encoding.PEM) + private)
    tls = ["--tls-port", port, "--tls-cert-file", pem, "--tls-key-file", pem, "--tls-auth-clients", "no"]
    with running([program("redis-server"), "--bind", "127.0.0.1", "--port", 0, *tls], folder / "log", cwd=folder):
        eventually(lambda: socket.create_connection(("127.0.0.1", port)), errors=(OSError,)).close()
        yield {"port": port, "pem": pem}


def connect(monkeypatch, url):
    monkeypatch.setenv("REDIS_URL", url)
    with Celery(broker=redis_url(), set_as_current=False).connection_for_write() as broker:
        return broker.ensure_connection(max_retries=0).default_channel.client.ping()


@pytest.mark.parametrize("address", ["localhost:{port}/1?ssl_ca_certs={pem}", "127.0.0.1:{port}?ssl_cert_reqs=none"])
def test_a_trusted_certificate_or_a_waived_check_connects(redis, monkeypatch, address):
    assert connect(monkeypatch, f"rediss://{address.format(**redis)}")


@pytest.mark.parametrize(
    ("address", "words"), [("localhost:{port}", "self.signed"), ("127.0.0.1:{port}?ssl_ca_certs={pem}", "mismatch")]
)
def test_an_unknown_issuer_or_another_name_is_refused(redis, monkeypatch, address, words):
    with pytest.raises(OperationalError, match=words):
        connect(monkeypatch, f"rediss://{address.format(**redis)}")


def test_a_command_says_that_the_certificate_was_refused(redis, tmp_path):
    done = koordweb(
        "beat", env=environment(KOORDWEB_DATA_DIR=tmp_path, REDIS_URL=f"rediss://localhost:{redis['port']}")
    )

    assert (done.returncode, "certificate verify failed" in done.stderr) == (2, True), done.stderr
