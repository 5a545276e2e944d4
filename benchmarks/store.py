"""A real API server that holds the generated cluster.

Objects are written straight into its etcd. Admitting them one by one would take most of the machine, and in a real
cluster that work is done elsewhere. Lists and watches are the API server's own.
"""

from base64 import b64encode
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import msgspec
import requests

from benchmarks.cluster import Cluster
from koordweb.kube.kinds import KINDS
from koordweb.sources.demo.manifests import Manifest
from tests.support.control_plane import CUSTOM_KINDS, ControlPlane, started_control_plane
from tests.support.programs import eventually

_PER_TRANSACTION = 128


class Store:
    def __init__(self, plane: ControlPlane) -> None:
        self._url, self._http = f"{plane.etcd_url}/v3/kv/txn", requests.Session()
        self._http.trust_env = False

    def write(self, created: Iterable[Manifest] = (), deleted: Iterable[Manifest] = ()) -> None:
        puts = ({"requestPut": {"key": _key(m), "value": _text(msgspec.json.encode(m))}} for m in created)
        deletions = ({"requestDeleteRange": {"key": _key(m)}} for m in deleted)
        for operations in (deletions, puts):
            while some := list(islice(operations, _PER_TRANSACTION)):
                self._http.post(self._url, msgspec.json.encode({"success": some}), timeout=120).raise_for_status()


@contextmanager
def loaded(cluster: Cluster, folder: Path) -> Iterator[ControlPlane]:
    with started_control_plane(folder, etcd_flags={"quota-backend-bytes": 8 * 1024**3}) as plane:
        Store(plane).write(cluster)
        # Such a list is answered only once the API server's cache has caught up.
        eventually(lambda: plane.call("GET", "/api/v1/pods", params={"limit": 1}), 600, (AssertionError, OSError))
        yield plane


def _key(manifest: Manifest) -> str:
    kind, metadata = KINDS[manifest["kind"]], manifest["metadata"]
    group = kind.group if kind.name in CUSTOM_KINDS else ""
    parts = (group, "minions" if kind.name == "Node" else kind.plural, metadata.get("namespace"), metadata["name"])
    return _text("/".join(("/registry", *filter(None, parts))).encode())


def _text(content: bytes) -> str:
    return b64encode(content).decode()
