"""`koordweb serve` and its children start, restart and stop together."""

import os
import signal
import subprocess

import pytest

from tests.support.console import serving
from tests.support.programs import eventually


def processes():
    listing = subprocess.run(
        ["ps", "-A", "-ww", "-o", "pid=,ppid=,stat=,args="], capture_output=True, text=True, check=True
    )
    rows = (line.split(maxsplit=3) for line in listing.stdout.splitlines())
    return {int(pid): (int(parent), command) for pid, parent, state, command in rows if not state.startswith("Z")}


def workers_of(console):
    return {
        pid
        for pid, (parent, command) in processes().items()
        if parent == console.process.pid and "spawn_main" in command
    }


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_no_child_outlives_the_server(tmp_path, ending):
    with serving(tmp_path, "--demo", 2) as console:
        console.wait_until_ready("demo")
        workers = workers_of(console)
        assert len(workers) == 2

        console.process.send_signal(ending)

        assert console.process.wait(30) == (-ending if ending == signal.SIGKILL else 0)
        eventually(lambda: workers.isdisjoint(processes()), 30)
        assert "Traceback" not in console.log.read_text()


def test_killed_workers_are_replaced_and_carry_on(tmp_path):
    with serving(tmp_path, "--demo", 2) as console:
        console.wait_until_ready("demo")
        for worker in workers_of(console):
            os.kill(worker, signal.SIGKILL)
        eventually(lambda: console.log.read_text().count("restarting it") == 2)
        last = console.api("clusters/demo/")["as_of"] or ""

        eventually(lambda: (console.api("clusters/demo/")["as_of"] or "") > last)


def test_a_restart_keeps_tokens_and_follows_the_new_size(tmp_path):
    with serving(tmp_path, "--demo", 3) as first:
        first.wait_until_ready("demo")
    with serving(tmp_path, "--demo", 2) as second:
        second.http = first.http

        eventually(lambda: second.api("clusters/demo/nodes/")["count"] == 2)
