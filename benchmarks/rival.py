"""Another viewer, who keeps the console busy with long what-ifs and plan searches."""

import threading
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import cycle

import requests

from benchmarks.figures import Report
from benchmarks.pages import PATIENCE_SECONDS, RELEASES
from koordweb.sources.demo.machines import GENERAL, POOL_LABEL
from tests.support.console import Console
from tests.support.programs import eventually

_BURST = 12
_SEARCHING = ("waiting", "searching")
_PLAN = {"goal": "remove", "selector": f"{POOL_LABEL}={GENERAL.name}"}


class Rival:
    def __init__(self, console: Console) -> None:
        self._url, self._log = f"{console.url}/api/v1/clusters/test/", console.log
        self._token = console.run("token", "create", "rival", "--role", "viewer")

    @contextmanager
    def busy(self, report: Report) -> Iterator[None]:
        """One what-if and one search are under way at all times."""
        done = threading.Event()
        with ThreadPoolExecutor(2) as background:
            asking, planning = background.submit(self._ask_until, done), background.submit(self._plan_until, done)
            try:
                yield
            finally:
                done.set()
        statuses = asking.result()
        report.add("beside a rival: its what-ifs", statuses[200], "answered", note=f"{statuses[429]} refused")
        report.add("beside a rival: its plan searches", (ends := planning.result()).total(), "begun")
        if ends["failed"]:
            report.fail(f"{ends['failed']} of the rival's searches")
            print(self._log.read_text()[-3000:], flush=True)

    def measure_burst(self, report: Report) -> None:
        with ThreadPoolExecutor(_BURST) as background:
            replies = list(background.map(self._ask, (RELEASES * _BURST)[:_BURST]))
        refusals = [reply.elapsed.total_seconds() for reply in replies if reply.status_code == 429]
        note = f"{_BURST - len(refusals)} answered" + (f"; slowest refusal {max(refusals):.2f} s" if refusals else "")
        fault = "" if 0 < len(refusals) < _BURST else "all were refused" if refusals else "none was refused"
        report.add(f"of {_BURST} what-ifs at once from one token", len(refusals), "refused", note=note, fault=fault)

    def _ask_until(self, done: threading.Event) -> Counter[int]:
        statuses, releases = Counter[int](), cycle(RELEASES)
        while not done.is_set():
            statuses[status := self._ask(next(releases)).status_code] += 1
            done.wait(1 if status == 429 else 0)
        return statuses

    def _ask(self, release: str) -> requests.Response:
        return self._call("POST", "simulate/", {"koordinator": release})

    def _plan_until(self, done: threading.Event) -> Counter[str]:
        """Gives the states in which the searches ended."""
        ends = Counter[str]()
        while not done.is_set():
            if (reply := self._call("POST", "plans/", _PLAN)).status_code == 429:
                done.wait(1)
                continue
            path = f"plans/{reply.json()['id']}/"
            while (state := self._state()) in _SEARCHING:
                if done.wait(0.5):
                    self._call("POST", f"{path}cancel/")
                    eventually(lambda: self._state() not in _SEARCHING, PATIENCE_SECONDS)
            ends[state] += 1
            self._call("DELETE", path)
        return ends

    def _state(self) -> str:
        """From the list, which is cheap to ask for. It has the newest plan first."""
        return str(self._call("GET", "plans/").json()["results"][0]["state"])

    def _call(self, method: str, path: str, body: object = None) -> requests.Response:
        with requests.Session() as http:
            http.trust_env, headers = False, {"Authorization": f"Bearer {self._token}"}
            reply = http.request(method, self._url + path, json=body, headers=headers, timeout=PATIENCE_SECONDS)
        if not reply.ok and reply.status_code != 429:
            raise RuntimeError(f"{method} {path} answered {reply.status_code}: {reply.text[:300]}")
        return reply
