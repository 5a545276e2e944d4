"""`koordweb health`, for a container's health check. It runs often, so it starts no Django."""

import os
import time
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path

from koordweb.cli.errors import CommandError
from koordweb.cli.options import HEARTBEAT_FILE

_SILENCE_SECONDS = 60
_LOOPBACK = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}


def run(host: str, port: int) -> int:
    path = _heartbeat_file()
    trouble = _silence(path) if path else _unready(_LOOPBACK.get(host, host), port)
    print(trouble or "ok")
    return int(bool(trouble))


def keep_heartbeat() -> None:
    """Beat's ticks never pause, so a worker that ends no task, or a beat that sends none, is stuck or cut off."""
    path = _heartbeat_file()
    if path is None:
        return
    if path.is_dir() or not os.access(path.parent, os.W_OK):
        raise CommandError(f"{HEARTBEAT_FILE} must name a file in a folder that can be written, not {path}.")
    from celery import signals

    def touch(**_: object) -> None:
        with suppress(OSError):
            path.touch()

    signals.task_postrun.connect(touch, weak=False)
    signals.after_task_publish.connect(touch, weak=False)


def _heartbeat_file() -> Path | None:
    name = os.environ.get(HEARTBEAT_FILE, "").strip()
    return Path(name) if name else None


def _silence(path: Path) -> str:
    with suppress(OSError):
        if time.time() - path.stat().st_mtime < _SILENCE_SECONDS:
            return ""
    return f"No task has been sent or run in the last {_SILENCE_SECONDS} s. Check Redis, and that beat is running."


def _unready(host: str, port: int) -> str:
    try:
        with closing(HTTPConnection(host, port, timeout=8)) as server:
            server.request("GET", "/readyz")
            reply = server.getresponse()
            said = reply.read(200).decode("ascii", "replace").strip()
    except (OSError, HTTPException) as error:
        return f"Nothing answers on port {port} of {host}: {error}."
    return "" if reply.status == 200 else f"/readyz answered {reply.status}: {said!r}"
