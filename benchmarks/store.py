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
from requests.adapters import HTTPAdapter, Retry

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
        # etcd answers 503 when the disk stalls, and these transactions may be repeated.
        self._http.mount("http://", HTTPAdapter(max_retries=Retry(5, allowed_methods=None, status_forcelist=[503])))

    def write(self, created: Iterable[Manifest] = (), deleted: Iterable[Manifest] = ()) -> None:
        self._send({"requestDeleteRange": {"key": _text(key_of(manifest))}} for manifest in deleted)
        self.put((key_of(manifest), msgspec.json.encode(manifest)) for manifest in created)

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
            loader, loading = _Loader(plane, scratch), background.submit(lambda: None)
            for kind in KINDS:
                manifests = cluster.manifests(kind)
                while batch := list(islice(manifests, _PER_BATCH)):
                    loading.result()
                    loading = background.submit(loader.load, kind, batch)
            loading.result()
        # A list at this version is answered once the API server's cache has caught up, which takes a later event.
        newest = plane.call("GET", "/api/v1/pods", params={"limit": 1})["metadata"]["resourceVersion"]
        Store(plane).write([next(cluster.manifests("Pod"))])
        query = {"resourceVersion": newest, "fieldSelector": "metadata.name=none"}
        eventually(lambda: plane.call("GET", "/api/v1/pods", params=query), 600, (AssertionError, OSError))
        yield plane


class _Loader:
    """A scratch API server encodes one object of each form. The others differ from it only in names of equal length."""

    def __init__(self, plane: ControlPlane, scratch: ControlPlane) -> None:
        self._store, self._scratch = Store(plane), scratch
        self._examples: dict[int, tuple[list[bytes], bytes]] = {}

    def load(self, kind: str, manifests: list[Manifest]) -> None:
        if kind not in _AS_PROTOBUF:
            self._store.write(manifests)
            return
        named = [(manifest, names_of(manifest)) for manifest in manifests]
        forms = [hash(renamed(msgspec.json.encode(m), names, [b"?" * len(n) for n in names])) for m, names in named]
        new = {form: m for form, m in zip(forms, manifests, strict=True) if form not in self._examples}
        in_order = sorted(new, key=lambda form: key_of(new[form]))
        for form, value in zip(in_order, self._encoded(kind, list(new.values())), strict=True):
            self._examples[form] = names_of(new[form]), value
        examples = (self._examples[form] for form in forms)
        self._store.put(
            (key_of(manifest), renamed(value, old, names))
            for (manifest, names), (old, value) in zip(named, examples, strict=True)
        )

    def _encoded(self, kind: str, manifests: list[Manifest]) -> Iterator[bytes]:
        """In the order of their keys."""
        scratch = self._scratch
        Store(scratch).write(manifests)
        reply = scratch.http.get(scratch.url + scratch.path(kind), headers={"Accept": protobuf.MEDIA_TYPE})
        reply.raise_for_status()
        Store(scratch).write(deleted=manifests)
        return protobuf.stored_items(reply.content, kind)


def names_of(manifest: Manifest) -> list[bytes]:
    names = manifest["metadata"]["name"], manifest["metadata"]["uid"], manifest["spec"].get("nodeName")
    return [name.encode() for name in names if name]


def renamed(content: bytes, old: list[bytes], new: list[bytes]) -> bytes:
    for names in zip(old, new, strict=True):
        content = content.replace(*names)
    return content


def key_of(manifest: Manifest) -> bytes:
    kind, metadata = KINDS[manifest["kind"]], manifest["metadata"]
    group = kind.group if kind.name in CUSTOM_KINDS else ""
    parts = (group, "minions" if kind.name == "Node" else kind.plural, metadata.get("namespace"), metadata["name"])
    return "/".join(("/registry", *filter(None, parts))).encode()


def _text(content: bytes) -> str:
    return b64encode(content).decode()
