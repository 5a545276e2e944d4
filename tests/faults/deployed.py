"""koordweb as real processes, seen through its pages and its database."""

import socket
from contextlib import contextmanager
from itertools import count

import requests

from tests.faults import checks
from tests.faults.checks import ADMIN, CLUSTER
from tests.support import scene
from tests.support.console import processes
from tests.support.programs import eventually

CONTEXTS = ("--context", CLUSTER, "--context", "silent", "--context", "stuck")
STOP_SECONDS = 9
"""Room for a loaded machine, and still less than anything that the clusters `silent` and `stuck` make it wait for."""
_LONG_AGO = "'2020-01-01 00:00:00'"
_numbers = count()


@contextmanager
def three_clusters(folder, proxy):
    """The real one, one whose port never answers, and one whose credential plugin never ends."""
    hanging = {"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "sleep", "args": ["600"]}}
    with socket.create_server(("127.0.0.1", 0)) as deaf:
        silent = {"server": f"https://127.0.0.1:{deaf.getsockname()[1]}"}
        contexts = {CLUSTER: ({"server": proxy.url}, ADMIN), "silent": (silent, ADMIN), "stuck": (silent, hanging)}
        yield checks.write_kubeconfig(folder / "config", **contexts)


def descendants(pid):
    table = processes()
    found = [pid]
    for parent in found:
        found += [child for child, (its_parent, _) in table.items() if its_parent == parent]
    return {child: table[child][1] for child in found[1:]}


class Deployed:
    def __init__(self, plane, console, query, browser=None):
        self.plane, self.console, self.query = plane, console, query
        self.browser = browser or requests.Session()
        self.browser.trust_env = False
        if browser is None:
            link = console.run("login-link")
            console.wait_until_ready(CLUSTER)
            assert self.browser.get(link, timeout=30).ok

    def get(self, path):
        return self.browser.get(self.console.url + path, timeout=30)

    def converges(self):
        """With one more node, to show that changes reach both the mirror and the results."""
        self.plane.create(scene.node(f"node-{next(_numbers)}"))
        held = checks.held_by(self.plane)
        eventually(lambda: checks.assert_mirrors(held, self.query) and checks.assert_in_step(held, self.get))

    def has_pod(self, name):
        return bool(self.query(f"SELECT 1 FROM inventory_mirroredobject WHERE key = 'default/{name}'"))

    def says_once_stale(self, text):
        """Spares the test the half minute that it takes to be stale."""

        def says():
            self.query(f"UPDATE inventory_cluster SET synced_at = {_LONG_AGO}")
            self.query(f"UPDATE analysis_analysis SET as_of = {_LONG_AGO}")
            checks.assert_pages_answer(self.get, text)
            return True

        eventually(says)

    def expire_leases(self, queue):
        """Spares the test the wait for leases, and for messages to be taken for lost."""
        self.query(f"UPDATE jobs_job SET busy_until = {_LONG_AGO} WHERE queue = '{queue}' AND busy_until IS NOT NULL")
