"""`koordweb analyze` against Python's bare `json.load`."""

import subprocess
import sys
from pathlib import Path

import msgspec

from benchmarks.figures import MIB, Report
from benchmarks.listing import Listing
from tests.support.console import KOORDWEB

_LOAD = "import json, os, sys; kept = json.load(open(sys.argv[1])); os._exit(0)"
_MEASURE = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - started, usage.ru_stime, usage.ru_maxrss)
"""
"""A child's peak memory starts at its parent's, so the parent has to be small."""


def measure(listing: Listing, folder: Path, report: Report) -> None:
    path = folder / "dump.json"
    write_dump(listing, path)
    report.add("the dump", path.stat().st_size / MIB, "MiB")
    peer_seconds, peer_mib = run("json.load", report, sys.executable, "-c", _LOAD, path)
    for name, options in (("analyze", ()), ("analyze -o json", ("-o", "json"))):
        seconds, mib = run(name, report, KOORDWEB, "analyze", path, *options)
        report.add(f"{name}, over json.load: time", seconds / peer_seconds, "x", 1.5)
        report.add(f"{name}, over json.load: memory", mib / peer_mib, "x", 0.5)
    path.unlink()


def write_dump(listing: Listing, path: Path) -> None:
    """The API server's objects, laid out as `kubectl get -o json` does it. kubectl itself takes minutes and 13 GB."""
    with path.open("wb") as file:
        opening = b'{\n    "apiVersion": "v1",\n    "items": ['
        for feed, page in listing:
            items = msgspec.json.decode(page)["items"]
            for item in items:
                item["metadata"].pop("managedFields", None)
                item |= {"apiVersion": feed.kind.api_version, "kind": feed.kind.name}
            if items:
                text = msgspec.json.format(msgspec.json.encode([items], order="sorted"), indent=4)
                file.write(opening + text.removeprefix(b"[\n    [").removesuffix(b"\n    ]\n]"))
                opening = b","
        file.write(b'\n    ],\n    "kind": "List",\n    "metadata": {\n        "resourceVersion": ""\n    }\n}\n')


def run(name: str, report: Report, *command: object) -> tuple[float, float]:
    """Seconds, and peak MiB."""
    printed = subprocess.check_output([sys.executable, "-c", _MEASURE, *map(str, command)])
    seconds, in_kernel, peak = map(float, printed.split())
    report.add(name, seconds, "s", note=f"{in_kernel:.1f} s in the kernel")
    return seconds, report.add(f"{name}: peak memory", peak / (MIB if sys.platform == "darwin" else 1024), "MiB")
