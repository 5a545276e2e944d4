"""A real API server that holds the generated cluster.

Objects are written straight into its etcd. Admitting them one by one would take most of the machine, and in a real
cluster that work is done elsewhere. Lists and watches are the API server's own.
"""

from base64 import b64encode
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import msgspec
import requests

from benchmarks import protobuf
from benchmarks.cluster import Cluster
from koordweb.kube.kinds import KINDS
from koordweb.sources.demo.manifests import Manifest
from tests.support.control_plane import CUSTOM_KINDS, ControlPlane, started_control_plane
from tests.support.programs import eventually

_PER_TRANSACTION = 128
_PER_BATCH = 2000
_AS_PROTOBUF = ("Node", "Pod")
"""As a real etcd holds them. The API server reads JSON too, but three times as slowly, which would flatter koordweb."""


class Store:
    def __init__(self, plane: ControlPlane) -> None:
        self._url, self._http = f"{plane.etcd_url}/v3/kv/txn", requests.Session()
        self._http.trust_env = False

    def write(self, created: Iterable[Manifest] = (), deleted: Iterable[Manifest] = ()) -> None:
        self._send({"requestDeleteRange": {"key": _text(_key(manifest))}} for manifest in deleted)
        self.put((_key(manifest), msgspec.json.encode(manifest)) for manifest in created)

    def put(self, values: Iterable[tuple[bytes, bytes]]) -> None:
        self._send({"requestPut": {"key": _text(key), "value": _text(value)}} for key, value in values)

    def _send(self, operations: Iterator[Manifest]) -> None:
        while some := list(islice(operations, _PER_TRANSACTION)):
            self._http.post(self._url, msgspec.json.encode({"success": some}), timeout=120).raise_for_status()


@contextmanager
def loaded(cluster: Cluster, folder: Path) -> Iterator[ControlPlane]:
    roomy = {"quota-backend-bytes": 8 * 1024**3}
    (folder / "scratch").mkdir()
    with started_control_plane(folder, etcd_flags=roomy) as plane:
        with (
            started_control_plane(folder / "scratch", (), roomy, {"watch-cache": "false"}) as scratch,
            ThreadPoolExecutor(1) as background,
        ):
            loading = background.submit(lambda: None)
            for kind in KINDS:
                manifests = cluster.manifests(kind)
                while batch := list(islice(manifests, _PER_BATCH)):
                    loading.result()
                    loading = background.submit(_load, kind, batch, plane, scratch)
            loading.result()
        # A list at this version is answered once the API server's cache has caught up, which takes a later event.
        newest = plane.call("GET", "/api/v1/pods", params={"limit": 1})["metadata"]["resourceVersion"]
        Store(plane).write([next(cluster.manifests("Pod"))])
        query = {"resourceVersion": newest, "fieldSelector": "metadata.name=none"}
        eventually(lambda: plane.call("GET", "/api/v1/pods", params=query), 600, (AssertionError, OSError))
        yield plane


def _load(kind: str, manifests: list[Manifest], plane: ControlPlane, scratch: ControlPlane) -> None:
    if kind not in _AS_PROTOBUF:
        Store(plane).write(manifests)
        return
    # The scratch API server does the encoding. It lists in the order of its keys.
    Store(scratch).write(manifests)
    reply = scratch.http.get(scratch.url + scratch.path(kind), headers={"Accept": protobuf.MEDIA_TYPE})
    reply.raise_for_status()
    Store(scratch).write(deleted=manifests)
    Store(plane).put(zip(sorted(map(_key, manifests)), protobuf.stored_items(reply.content, kind), strict=True))


def _key(manifest: Manifest) -> bytes:
    kind, metadata = KINDS[manifest["kind"]], manifest["metadata"]
    group = kind.group if kind.name in CUSTOM_KINDS else ""
    parts = (group, "minions" if kind.name == "Node" else kind.plural, metadata.get("namespace"), metadata["name"])
    return "/".join(("/registry", *filter(None, parts))).encode()


def _text(content: bytes) -> str:
    return b64encode(content).decode()
