"""`koordweb health`, for a container's health check. It runs often, so it starts no Django."""

import os
import time
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import Any

from koordweb.cli.errors import CommandError
from koordweb.cli.options import HEARTBEAT_FILE

_PULSE_SECONDS, _SILENCE_SECONDS = 5, 60
_LOOPBACK = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}


def run(host: str, port: int) -> int:
    path = _heartbeat_file()
    trouble = _silence(path) if path else _unready(_LOOPBACK.get(host, host), port)
    print(trouble or "ok")
    return int(bool(trouble))


def keep_heartbeat() -> None:
    """A beat that sends no tick is stuck or cut off. So is a worker whose consumer stops, though ticks go to others."""
    path = _heartbeat_file()
    if path is None:
        return
    if path.is_dir() or not os.access(path.parent, os.W_OK):
        raise CommandError(f"{HEARTBEAT_FILE} must name a file in a folder that can be written, not {path}.")
    from celery import bootsteps, signals

    from koordweb.celery import app

    def touch(**_: object) -> None:
        with suppress(OSError):
            path.touch()

    class Pulse(bootsteps.StartStopStep):
        """Started with each connection to the broker, and stopped when it is lost."""

        requires = ("celery.worker.consumer.tasks:Tasks",)
        timer: Any = None

        def start(self, parent: Any) -> None:
            touch()
            self.timer = parent.timer.call_repeatedly(_PULSE_SECONDS, touch)

        def stop(self, parent: Any) -> None:
            if self.timer:
                self.timer.cancel()

    app.steps["consumer"].add(Pulse)
    signals.after_task_publish.connect(touch, weak=False)


def _heartbeat_file() -> Path | None:
    name = os.environ.get(HEARTBEAT_FILE, "").strip()
    return Path(name) if name else None


def _silence(path: Path) -> str:
    with suppress(OSError):
        if time.time() - path.stat().st_mtime < _SILENCE_SECONDS:
            return ""
    return f"The process has not been in touch with its broker in the last {_SILENCE_SECONDS} s. Check Redis."


def _unready(host: str, port: int) -> str:
    try:
        with closing(HTTPConnection(host, port, timeout=8)) as server:
            server.request("GET", "/readyz")
            reply = server.getresponse()
            said = reply.read(200).decode("ascii", "replace").strip()
    except (OSError, HTTPException) as error:
        return f"Nothing answers on port {port} of {host}: {error}."
    return "" if reply.status == 200 else f"/readyz answered {reply.status}: {said!r}"
