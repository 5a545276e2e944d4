"""`koordweb analyze` against Python's bare `json.load`."""

import os
import subprocess
import sys
import time
from pathlib import Path

import msgspec

from benchmarks.figures import MIB, Report
from benchmarks.listing import pages
from tests.support.console import KOORDWEB
from tests.support.control_plane import ControlPlane

_LOAD = "import json, os, sys; kept = json.load(open(sys.argv[1])); os._exit(0)"


def measure(plane: ControlPlane, folder: Path, report: Report) -> None:
    path = folder / "dump.json"
    write_dump(plane, path)
    peer_seconds, peer_mib = _run(sys.executable, "-c", _LOAD, path)
    report.add("json.load", peer_seconds, "s", note=f"{path.stat().st_size / MIB:,.0f} MiB file, {peer_mib:,.0f} MiB")
    for name, options in (("analyze", ()), ("analyze -o json", ("-o", "json"))):
        seconds, mib = _run(KOORDWEB, "analyze", path, *options)
        report.add(name, seconds, "s")
        report.add(f"{name}, over json.load: time", seconds / peer_seconds, "x", 1.5)
        report.add(f"{name}, over json.load: memory", mib / peer_mib, "x", 0.5, f"{mib:,.0f} MiB")
    path.unlink()


def write_dump(plane: ControlPlane, path: Path) -> None:
    """The API server's objects, laid out as `kubectl get -o json` does it. kubectl itself takes minutes and 13 GB."""
    with path.open("wb") as file:
        opening = b'{\n    "apiVersion": "v1",\n    "items": ['
        for feed, page in pages(plane):
            items = msgspec.json.decode(page)["items"]
            for item in items:
                item["metadata"].pop("managedFields", None)
                item |= {"apiVersion": feed.kind.api_version, "kind": feed.kind.name}
            if items:
                text = msgspec.json.format(msgspec.json.encode([items], order="sorted"), indent=4)
                file.write(opening + text.removeprefix(b"[\n    [").removesuffix(b"\n    ]\n]"))
                opening = b","
        file.write(b'\n    ],\n    "kind": "List",\n    "metadata": {\n        "resourceVersion": ""\n    }\n}\n')


def _run(*command: object) -> tuple[float, float]:
    """Seconds, and peak MiB."""
    started = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{command} ended with status {os.waitstatus_to_exitcode(status)}")
    return time.perf_counter() - started, usage.ru_maxrss / (MIB if sys.platform == "darwin" else 1024)
