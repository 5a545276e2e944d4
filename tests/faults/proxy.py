"""An HTTP proxy on loopback, in front of a real API server, that misbehaves when told to."""

import http.client
import json
import socket
import ssl
import threading
import time
from collections.abc import Callable
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

PREFIX = "/k8s/clusters/c-1"
"""As Rancher has. Every test through the proxy is thus of a server address with a path."""
PAGE_SIZE = 3


@dataclass(frozen=True)
class Request:
    resource: str
    step: str
    """`list`, `continue` or `watch`."""
    token: str
    at: float


@dataclass
class Rule:
    fault: Callable
    resource: str | None
    step: str | None
    times: float
    hits: int = 0

    def takes(self, request):
        taken = self.hits < self.times and self.resource in (None, request.resource)
        taken = taken and self.step in (None, request.step)
        self.hits += taken
        return taken


def answer(code, **headers):
    return lambda exchange: exchange.refuse(code, {name.replace("_", "-"): text for name, text in headers.items()})


def hold(exchange):
    """No answer until the proxy is healed, and then the real one."""
    exchange.healed.wait()
    exchange.forward()


def cut_short(cleanly):
    """Half of a page or of an event, and then either a proper end of the reply or a dead line."""
    return lambda exchange: exchange.forward(cut="cleanly" if cleanly else "abruptly")


def go_silent(exchange):
    exchange.forward(silent=True)


class _Exchange(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        proxy, address = self.server, urlsplit(self.path)
        if not address.path.startswith(PREFIX):
            return self.refuse(404, {})
        self.query, self.target = dict(parse_qsl(address.query)), address.path.removeprefix(PREFIX)
        step = next((name for name in ("watch", "continue") if name in self.query), "list")
        token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        self.seen = Request(self.target.rpartition("/")[2], step, token, time.monotonic())
        with proxy.lock:
            proxy.requests.append(self.seen)
            proxy.open.add(self)
            self.healed, self.line, self.dropped = proxy.healed, None, False
            fault = next((rule.fault for rule in proxy.rules if rule.takes(self.seen)), _Exchange.forward)
        try:
            return fault(self)
        finally:
            with proxy.lock:
                proxy.open.discard(self)

    def refuse(self, code, headers):
        body = json.dumps({"kind": "Status", "code": code, "message": self.responses[code][0]}).encode()
        self._begin(code, {**headers, "Content-Length": len(body)})
        self.wfile.write(body)

    def forward(self, cut="", silent=False):
        proxy, token = self.server, self.seen.token
        query = self.query | ({"limit": PAGE_SIZE} if "limit" in self.query and self.seen.resource == "pods" else {})
        headers = {"Accept-Encoding": self.headers.get("Accept-Encoding", "identity")}
        headers |= {"Authorization": f"Bearer {proxy.tokens.get(token, token)}"} if token else {}
        self.close_connection = True
        with closing(http.client.HTTPSConnection(proxy.upstream, context=proxy.trust)) as upstream:
            upstream.request("GET", f"{self.target}?{urlencode(query)}", headers=headers)
            with proxy.lock:
                if self.dropped:
                    return
                self.line = upstream.sock
            reply = upstream.getresponse()
            kept = {name: text for name in ("Content-Encoding", "Retry-After") if (text := reply.getheader(name))}
            self._begin(reply.status, {**kept, "Transfer-Encoding": "chunked", "Connection": "close"})
            while data := reply.read1(1 << 16):
                if silent:
                    self.healed.wait()
                    return
                data = data[: len(data) // 2] if cut else data
                self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
                if cut:
                    break
            if cut != "abruptly":
                self.wfile.write(b"0\r\n\r\n")

    def _begin(self, code, headers):
        self.send_response(code)
        for name, text in headers.items():
            self.send_header(name, str(text))
        self.end_headers()

    def handle(self):
        with suppress(OSError, http.client.HTTPException):
            super().handle()

    def log_message(self, *_):
        pass


class Proxy(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, plane):
        super().__init__(("127.0.0.1", 0), _Exchange)
        self.url = f"http://127.0.0.1:{self.server_port}{PREFIX}"
        self.upstream, self.trust = urlsplit(plane.url).netloc, ssl.create_default_context(cafile=plane.certificate)
        self.lock, self.healed = threading.RLock(), threading.Event()
        self.requests, self.rules, self.open = [], [], set()
        self.tokens = {}
        """Made-up tokens that are valid for now, with the real one that each stands for."""

    def inject(self, fault, resource=None, step=None, times=float("inf")):
        self.rules.append(rule := Rule(fault, resource, step, times))
        return rule

    def heal(self):
        with self.lock:
            self.rules.clear()
            self.healed.set()
            self.healed = threading.Event()

    def drop_watches(self, resource=None):
        """So that they come again, and meet whatever has been injected."""
        with self.lock:
            for exchange in self.watches(resource):
                exchange.dropped = True
                if exchange.line:
                    with suppress(OSError):
                        socket.socket.shutdown(exchange.line, socket.SHUT_RDWR)

    def watches(self, resource=None):
        with self.lock:
            live = [exchange for exchange in self.open if exchange.seen.step == "watch" and not exchange.dropped]
        return [exchange for exchange in live if resource in (None, exchange.seen.resource)]

    def seen(self, resource, step):
        return [request for request in self.requests if (request.resource, request.step) == (resource, step)]


@contextmanager
def started_proxy(plane):
    with Proxy(plane) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()
            proxy.heal()
            proxy.drop_watches()
