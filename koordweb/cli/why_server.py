"""`koordweb why --server`: a running koordweb's answer, by routes about the object's own namespace."""

import os
import re
from datetime import datetime
from pathlib import Path
from typing import Any, Generic, TypeVar
from urllib.parse import quote, urlsplit

import msgspec
import requests

from koordweb import __version__, language
from koordweb.cli.errors import CommandError
from koordweb.cli.why_answer import MOST_GROUPS, Answer, Group, is_single, missing, not_waiting, summary_of
from koordweb.engine.explain.explanations import Explanation
from koordweb.kube.messages import Reference, verbatim

T = TypeVar("T")

_PATIENCE_SECONDS = (10, 60)
"""To connect, and for the reply."""
_LARGEST_PAGE = 1000
_KEPT_OF_A_NAME = 50
"""A pod's name begins with its workload's, which Kubernetes cuts short if it is long."""


class _Page(msgspec.Struct, Generic[T]):
    count: int
    results: list[T]
    as_of: datetime | None = None
    incomplete: str | None = None


class _Item(msgspec.Struct):
    """What is read of a cluster, a pod, a Reservation or a gang."""

    name: str
    node: str | None = None
    phase: str = ""
    workload: str | None = None
    present: int = 0


class _Group(msgspec.Struct):
    count: int
    example: Reference


class _Error(msgspec.Struct):
    code: str
    detail: str


def _sentence(_: type, text: Any) -> Any:
    """The API gives each message in words."""
    return verbatim(msgspec.convert(text, str))


class _NotWaiting(CommandError):
    pass


class _Server:
    """The token goes to this address alone: no redirect or link is followed, and no proxy sees it."""

    def __init__(self, url: str, token: str) -> None:
        self.url, self._token = _checked(url), token
        self._http = requests.Session()
        # Through a proxy, HTTPS is a tunnel, but HTTP would hand it the token.
        self._http.trust_env = urlsplit(self.url).scheme == "https"
        self._http.headers.update({"Accept": "application/json", "User-Agent": f"koordweb/{__version__}"})

    def get(self, struct: type[T], path: str, **query: Any) -> T:
        try:
            reply = self._http.get(
                f"{self.url}/api/v1/{path}",
                params=query | {"lang": language.current()},
                auth=self._sign,
                timeout=_PATIENCE_SECONDS,
                allow_redirects=False,
            )
            if reply.status_code == 200:
                return msgspec.json.decode(reply.content, type=struct, dec_hook=_sentence)
            if reply.is_redirect:
                raise CommandError(
                    f"{self.url} redirects to {reply.headers['Location']}, where the token was not sent. "
                    "Give --server the address at which koordweb's API answers."
                )
            error = msgspec.json.decode(reply.content, type=_Error)
        except OSError as failure:
            cause = getattr(failure.args[0], "reason", failure)
            raise CommandError(f"{self.url} cannot be reached: {cause.__cause__ or cause}.") from failure
        except msgspec.DecodeError as failure:
            raise CommandError(
                f"{self.url} answered {reply.status_code} with what is not koordweb {__version__}'s JSON. "
                "Check the address, and the server's version."
            ) from failure
        raise (_NotWaiting if error.code == "not_pending" else CommandError)(f"{self.url} says: {error.detail}")

    def _sign(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        """As a plain header, the token would give way to an entry in ~/.netrc."""
        request.headers["Authorization"] = f"Bearer {self._token}"
        return request


def ask_server(target: Reference, url: str, token_file: Path | None, cluster: str | None, context: str) -> Answer:
    server = _Server(url, _token(token_file))
    cluster = cluster or _cluster(server, context)
    base = f"clusters/{quote(cluster)}/"
    if target.kind == "Reservation":
        page: _Page[Any] = server.get(_Page[Any], base + "reservations/", name=target.name, page_size=1)
    else:
        query = {"namespace": target.namespace, **_filter(target), "page_size": _LARGEST_PAGE}
        page = server.get(_Page[_Group], base + "pending/groups/", **query)
    waiting: list[_Group] = [_Group(1, target)] if is_single(target) else page.results
    groups = []
    for group in waiting[:MOST_GROUPS]:
        path = base + _path(group.example)
        try:
            groups.append(Group(group.count, server.get(Explanation, path + "explanation/"), f"{server.url}/{path}"))
        except _NotWaiting:
            if not is_single(target):
                raise CommandError(f"Pod {group.example.name} has just stopped waiting. Ask again.") from None
            waiting = []
    count = sum(group.count for group in waiting)
    summary = summary_of(target, count)
    if is_single(target) and not count:
        found = server.get(_Item, base + _path(target))
        summary = not_waiting(target, found.node, found.phase)
    elif not count and page.incomplete:
        raise CommandError(f"{server.url} says: {page.incomplete}")
    elif not count and not _has_pods(server, base, target):
        raise missing(target, cluster)
    incomplete = [page.incomplete] if page.incomplete else []
    return Answer(
        object=target,
        cluster=cluster,
        as_of=page.as_of,
        summary=summary,
        waiting=count,
        groups=groups,
        incomplete=incomplete,
    )


def _filter(target: Reference) -> dict[str, str]:
    if target.kind == "Gang":
        return {"gang": f"{target.namespace}/{target.name}"}
    return {"name": target.name} if target.kind == "Pod" else {"workload": f"{target.kind} {target.name}"}


def _path(found: Reference) -> str:
    parts = (found.namespace, found.name) if found.kind == "Pod" else (found.name,)
    return f"{found.kind.lower()}s/{''.join(quote(part, safe='') + '/' for part in parts)}"


def _has_pods(server: _Server, base: str, target: Reference) -> bool:
    if target.kind == "Gang":
        gangs = server.get(_Page[_Item], base + "gangs/", name=_filter(target)["gang"], page_size=_LARGEST_PAGE)
        return any(gang.name == target.name and gang.present for gang in gangs.results)
    query = {"namespace": target.namespace, "name": f"{target.namespace}/{target.name[:_KEPT_OF_A_NAME]}"}
    pods = server.get(_Page[_Item], base + "pods/", **query, page_size=_LARGEST_PAGE)
    return pods.count > _LARGEST_PAGE or any(pod.workload == _filter(target)["workload"] for pod in pods.results)


def _cluster(server: _Server, context: str) -> str:
    names = [found.name for found in server.get(_Page[_Item], "clusters/", page_size=_LARGEST_PAGE).results]
    if context in names or len(names) == 1:
        return context if context in names else names[0]
    if not names:
        raise CommandError(f"{server.url} has no cluster that this token may see.")
    raise CommandError(f"{server.url} has several clusters. Choose one with --cluster: {', '.join(names)}.")


def _token(file: Path | None) -> str:
    try:
        token = (file.read_text("utf-8-sig", "replace") if file else os.environ.get("KOORDWEB_TOKEN", "")).strip()
    except OSError as error:
        raise CommandError(f"The token file {file} cannot be read: {error.strerror}.") from error
    if not re.fullmatch(r"[!-~]+", token):
        raise CommandError(
            f"{file or '$KOORDWEB_TOKEN'} holds no token. --server needs one from the console's Tokens page, or from "
            "`koordweb token create`, in $KOORDWEB_TOKEN or alone in the file that --token-file names."
        )
    return token


def _checked(url: str) -> str:
    if not re.fullmatch(r"https?://[^\s/@?#\\]+(/[^\s?#]*)?", url := url.strip()):
        raise CommandError("--server takes the console's address, such as https://koordweb.example.com.")
    return url.rstrip("/").removesuffix("/api/v1")
