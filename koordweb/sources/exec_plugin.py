"""Running a kubeconfig's credential plugin. The official client would wait for ever, and go on without on failure."""

import atexit
import logging
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

import msgspec

from koordweb.sources.base import SourceError

logger = logging.getLogger(__name__)

TIMEOUT_SECONDS = 30.0
_EXTENSION = "client.authentication.k8s.io/exec"
_running: set["subprocess.Popen[bytes]"] = set()
_starting = threading.Lock()
_ended = threading.Event()


class Credential(msgspec.Struct, rename="camel"):
    token: str = ""
    client_certificate_data: str = ""
    client_key_data: str = ""
    expiration_timestamp: Annotated[datetime, msgspec.Meta(tz=True)] | None = None


class _Reply(msgspec.Struct):
    status: Credential


def run_plugin(plugin: dict[str, Any], cluster: dict[str, Any], folder: Path) -> Credential:
    """`plugin` and `cluster` are parts of the kubeconfig in `folder`. No error quotes what the plugin printed."""
    name = f"its credential plugin {plugin['command']}"
    try:
        process = _start(plugin, cluster, folder)
    except OSError as error:
        advice = " ".join(f"Install it where koordweb runs. {plugin.get('installHint') or ''}".split())
        raise SourceError(f"{name} cannot be run: {error.strerror}. {advice}") from error
    with process:
        try:
            output, complaint = process.communicate(timeout=TIMEOUT_SECONDS)
        except subprocess.TimeoutExpired:
            _kill(process)
            advice = "It must work without a terminal."
            raise SourceError(f"{name} did not finish within {TIMEOUT_SECONDS:g} s. {advice}") from None
        finally:
            _running.discard(process)
    if process.returncode:
        logger.warning("%s: %s", plugin["command"], " ".join(complaint.decode(errors="replace").split())[-1000:])
        raise SourceError(f"{name} ended with status {process.returncode}. koordweb's log has its message.")
    with suppress(msgspec.DecodeError):
        found = msgspec.json.decode(output, type=_Reply).status
        if found.token or (found.client_certificate_data and found.client_key_data):
            return found
    raise SourceError(f"{name} printed no ExecCredential with a token or a certificate. Run it by hand to see why.")


@atexit.register
def end_plugins() -> None:
    """For when this process ends, so that a plugin that hangs does not outlive it."""
    with _starting:
        _ended.set()
        for process in list(_running):
            _kill(process)


def _start(plugin: dict[str, Any], cluster: dict[str, Any], folder: Path) -> "subprocess.Popen[bytes]":
    spec: dict[str, Any] = {"interactive": False}
    if plugin.get("provideClusterInfo"):
        config = [found["extension"] for found in cluster.get("extensions") or () if found["name"] == _EXTENSION]
        spec["cluster"] = cluster | ({"config": config[0]} if config else {})
    question = {"apiVersion": plugin["apiVersion"], "kind": "ExecCredential", "spec": spec}
    variables = {variable["name"]: variable["value"] for variable in plugin.get("env") or ()}
    with _starting:
        if _ended.is_set():
            raise SourceError("koordweb is stopping.")
        process = subprocess.Popen(
            [plugin["command"], *(plugin.get("args") or ())],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            cwd=folder,
            env={**os.environ, **variables, "KUBERNETES_EXEC_INFO": msgspec.json.encode(question).decode()},
            # On Windows, plugins are often batch files.
            shell=sys.platform == "win32",
            start_new_session=True,
        )
        _running.add(process)
    return process


def _kill(process: "subprocess.Popen[bytes]") -> None:
    """With whatever it has started."""
    with suppress(OSError):
        if sys.platform == "win32":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGKILL)
