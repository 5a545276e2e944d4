import socket

import pytest

from koordweb.cli.webserver import listen


@pytest.mark.parametrize("everywhere", ["0.0.0.0", "::", ""])
def test_listening_everywhere_answers_only_to_known_names_and_to_probes(db, client, settings, monkeypatch, everywhere):
    settings.ALLOWED_HOSTS = ["localhost"]
    on_loopback = socket.create_server(("127.0.0.1", 0))
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: on_loopback)
    listen(everywhere, 0).close()

    refused = client.get("/sign-in/", headers={"Host": "other.example"})

    assert (refused.status_code, "KOORDWEB_ALLOWED_HOSTS" in refused.text) == (400, True)
    assert client.get("/sign-in/", headers={"Host": "localhost:8000"}).status_code == 200
    assert client.get("/readyz", headers={"Host": "192.0.2.1:8000"}).status_code == 200
