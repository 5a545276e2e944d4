"""Real programs that tests need: finding them, starting them and waiting for them."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
_FROM_CONDA = "run `make tools`, or put conda-forge's {} on PATH"
HOW_TO_GET = {
    "etcd": _FROM_CONDA.format("etcd"),
    "kube-apiserver": _FROM_CONDA.format("kubernetes-server"),
    "kube-scheduler": _FROM_CONDA.format("kubernetes-server"),
    "kubectl": _FROM_CONDA.format("kubernetes-client"),
    "redis-server": _FROM_CONDA.format("redis-server"),
    "postgres": _FROM_CONDA.format("postgresql"),
    "docker-compose": _FROM_CONDA.format("docker-compose"),
    "jq": _FROM_CONDA.format("jq"),
    "helm": _FROM_CONDA.format("kubernetes-helm"),
    "prometheus": _FROM_CONDA.format("prometheus"),
    "chromium": "install Chromium or Chrome, as with `apt-get install chromium`",
}
_OTHER_NAMES = {"chromium": ("chromium-browser", "google-chrome")}


def program(name):
    """The program's path. Skips the test where it is missing."""
    folders = [os.environ.get("KOORDWEB_TOOLS", str(ROOT / ".tools")) + "/bin", os.environ["PATH"]]
    folders += map(str, sorted(Path("/usr/lib/postgresql").glob("*/bin")))
    for candidate in (name, *_OTHER_NAMES.get(name, ())):
        if found := shutil.which(candidate, path=os.pathsep.join(folders)):
            return found
    pytest.skip(f"{name} was not found: {HOW_TO_GET[name]}")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def eventually(check, seconds=60, errors=(AssertionError,)):
    """The first truthy result of `check`, which is retried while it is falsy or raises one of `errors`."""
    deadline = time.monotonic() + seconds
    while True:
        late = time.monotonic() > deadline
        try:
            if result := check():
                return result
        except errors:
            if late:
                raise
        assert not late, f"still false after {seconds} s"
        time.sleep(0.1)


@contextmanager
def running(command, log, **options):
    with Path(log).open("ab") as output:
        process = subprocess.Popen(
            list(map(str, command)), stdin=subprocess.DEVNULL, stdout=output, stderr=subprocess.STDOUT, **options
        )
    try:
        yield process
    finally:
        process.terminate()
        try:
            process.wait(10)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
