"""The user's data, which a backup must bring back: accounts, tokens, the audit log and history."""

import requests

from tests.support.programs import eventually


def edit_a_node(console, cluster, node):
    """Returns the answer to the edit, which is made with an editor's token."""
    url = f"{console.url}/api/v1/clusters/{cluster}/nodes/{node}/reservation/"
    headers = {"Authorization": f"Bearer {console.run('token', 'create', 'editor', '--role', 'editor')}"}
    headers["If-Match"] = console.http.get(url, timeout=30).headers["ETag"]
    query = {"reason": "for the agents", "confirm": "true"}
    return console.http.put(url, json={"resources": {"memory": "3Gi"}}, headers=headers, params=query, timeout=30)


class Keepsakes:
    """Taken from a console in which a node has been edited. The sign-in link belongs to the account `admin`."""

    def __init__(self, console, cluster):
        self._cluster, self._http = cluster, console.http
        self._link = console.run("login-link").partition("/sign-in/")[2]
        self._changes = console.api(f"clusters/{cluster}/changes/")["results"]
        self._history = eventually(lambda: console.api(f"clusters/{cluster}/history/")["results"])
        assert "for the agents" in [change["reason"] for change in self._changes]

    def assert_found_in(self, console):
        console.http = self._http
        changes = console.api(f"clusters/{self._cluster}/changes/")["results"]
        history = console.api(f"clusters/{self._cluster}/history/")["results"]
        assert _audited(changes) >= _audited(self._changes)
        assert self._history[-1]["at"] in [sample["at"] for sample in history]
        with requests.Session() as browser:
            browser.trust_env = False
            browser.get(f"{console.url}/sign-in/{self._link}", timeout=30)
            assert "admin" in browser.get(f"{console.url}/admin/auth/user/", timeout=30, allow_redirects=False).text


def _audited(changes):
    return {(change["node"], change["actor"], change["reason"]) for change in changes}
