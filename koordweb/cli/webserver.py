"""The web server."""

import signal
import socket
import sys

import uvicorn
from django.conf import settings

from koordweb.cli.accounts import remember_address
from koordweb.cli.errors import CommandError
from koordweb.cli.gateway import Gateway
from koordweb.cli.workers import share_one_heap, spare_the_collector

_SWITCH_SECONDS = 0.001
"""After each read from the database, a page waits this long for any long work that has not yet stood aside."""


def listen(host: str, port: int) -> socket.socket:
    """Takes the port, and lets Django and `login-link` know the address."""
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise CommandError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --host or --port."
        ) from error
    # Connections inherit these: a reply is sent at once, and a client that has vanished is noticed.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, True)
    everywhere = host in ("", "0.0.0.0", "::")
    name = "localhost" if everywhere else f"[{host}]" if ":" in host else host
    settings.ALLOWED_HOSTS.append(name)
    remember_address(f"http://{name}:{listener.getsockname()[1]}")
    return listener


def serve_until_stopped(listener: socket.socket) -> None:
    config = uvicorn.Config(
        Gateway(),
        loop="asyncio",
        http="h11",
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,
        server_header=False,
        # Sign-in throttling reads X-Forwarded-For itself, and nothing reads the other forwarding headers.
        proxy_headers=False,
        h11_max_incomplete_event_size=256 * 1024,
        # Longer than a proxy keeps an idle connection, or it might send a request as this end closes.
        timeout_keep_alive=120,
        timeout_graceful_shutdown=2,
    )
    server = uvicorn.Server(config)
    spare_the_collector()
    share_one_heap()
    sys.setswitchinterval(_SWITCH_SECONDS)
    # uvicorn raises the signal again once it has stopped.
    for ending in (signal.SIGINT, signal.SIGTERM):
        signal.signal(ending, lambda *_: setattr(server, "should_exit", True))
    server.run([listener])
