"""`koordweb serve` from one start to the next. tests/faults has how it stops, and how its workers are replaced."""

from tests.support.console import serving
from tests.support.programs import eventually


def test_a_restart_keeps_tokens_and_follows_the_new_size(tmp_path):
    with serving(tmp_path, "--demo", 3) as first:
        first.wait_until_ready("demo")
    with serving(tmp_path, "--demo", 2) as second:
        second.http = first.http

        eventually(lambda: second.api("clusters/demo/nodes/")["count"] == 2)
