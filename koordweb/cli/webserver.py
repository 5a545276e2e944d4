"""The web server."""

import gc
import json
import signal
import socket
from functools import partial
from http import HTTPStatus
from typing import Any

from django.conf import settings
from django.core.wsgi import get_wsgi_application
from waitress.channel import HTTPChannel
from waitress.server import create_server
from waitress.task import ErrorTask

from koordweb.cli.accounts import remember_address
from koordweb.cli.errors import CommandError
from koordweb.cli.large_uploads import UploadAwareParser

_THREADS = 8
_LARGEST_REQUEST_BYTES = 64 * 1024**2
"""Above Django's limit: waitress hangs up without reading the body, and a client that is still sending may miss why."""


class _Refusal(ErrorTask):
    """What waitress refuses by itself, in the API's shape. The path may be unread, so pages get the same."""

    def execute(self) -> None:
        from koordweb.api.errors import outside_error, upload_error

        error = self.request.error  # type: ignore[attr-defined]
        body = json.dumps((upload_error if hasattr(error, "is_of_upload") else outside_error)(error.code)).encode()
        self.status, self.content_length = f"{error.code} {HTTPStatus(error.code).phrase}", len(body)
        self.response_headers = [("Content-Type", "application/json"), ("Connection", "close")]
        self.close_on_finish = True
        self.write(body)


class _Channel(HTTPChannel):
    error_task_class = _Refusal
    parser_class = UploadAwareParser


def listen(host: str, port: int) -> socket.socket:
    """Takes the port, and lets Django and `login-link` know the address."""
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise CommandError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --host or --port."
        ) from error
    everywhere = host in ("", "0.0.0.0", "::")
    name = "localhost" if everywhere else f"[{host}]" if ":" in host else host
    settings.ALLOWED_HOSTS.append(name)
    remember_address(f"http://{name}:{listener.getsockname()[1]}")
    return listener


def serve_until_stopped(listener: socket.socket) -> None:
    application = get_wsgi_application()
    spare_the_collector()
    # A shell starts a background job with SIGINT ignored.
    for ending in (signal.SIGINT, signal.SIGTERM):
        signal.signal(ending, signal.default_int_handler)
    options: dict[str, Any] = {
        "threads": _THREADS,
        "max_request_body_size": _LARGEST_REQUEST_BYTES,
        "recv_bytes": 256 * 1024,
        "ident": "koordweb",
    }
    # A proxy may pass the prefix on or strip it: waitress takes both.
    options["url_prefix"] = settings.URL_PREFIX
    # Sign-in throttling reads X-Forwarded-For itself, and nothing reads the other forwarding headers.
    options["clear_untrusted_proxy_headers"] = not settings.PROXIES
    if settings.PUBLIC_URL.startswith("https:"):
        options["url_scheme"] = "https"
    server: Any = create_server(application, sockets=[listener], **options)
    server.channel_class = _Channel
    # waitress would wait five seconds for a busy thread, and the whole stop must take less.
    server.task_dispatcher.shutdown = partial(server.task_dispatcher.shutdown, timeout=2)
    server.run()


def spare_the_collector() -> None:
    """A large cluster is millions of long-lived objects without cycles, which frequent collections only rescan."""
    gc.freeze()
    gc.set_threshold(50_000, 20, 100)
