"""The peers of a first sync."""

import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

from koordweb.sources.feeds import Feed, feeds_for
from koordweb.sources.live import PAGE_SIZE
from tests.support.control_plane import ControlPlane
from tests.support.programs import program

_CONTINUE = re.compile(rb'"continue":"([^"]*)"')


def pages(plane: ControlPlane) -> Iterator[tuple[Feed, bytes]]:
    """Of everything that koordweb lists, one request after another, uncompressed and not decoded."""
    for feed in feeds_for():
        query = {"limit": str(PAGE_SIZE), "labelSelector": feed.label_selector, "fieldSelector": feed.field_selector}
        while True:
            reply = plane.http.get(plane.url + feed.path, params=query, headers={"Accept-Encoding": None}, stream=True)
            reply.raise_for_status()
            yield feed, (page := reply.raw.read())
            # A custom resource's list has its metadata last.
            found = _CONTINUE.search(page[:1000]) or _CONTINUE.search(page[-1000:])
            if not found or not found[1]:
                break
            query["continue"] = found[1].decode()


def raw_list(plane: ControlPlane) -> None:
    for _ in pages(plane):
        pass


def kubectl_get_pods(plane: ControlPlane, folder: Path) -> None:
    command = [program("kubectl"), f"--kubeconfig={plane.kubeconfig()}", f"--cache-dir={folder}", "get", "pods", "-A"]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
