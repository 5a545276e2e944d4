"""Builders for the demo's API objects."""

import uuid
import zlib
from datetime import datetime
from functools import cache
from typing import Any

from koordweb.kube import keys
from koordweb.kube.components import SCHEDULER
from koordweb.kube.kinds import KINDS

Manifest = dict[str, Any]
MIB = 1024**2
GIB = 1024**3


def uid_of(kind: str, name: str) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_OID, f"{kind}/{name}"))


@cache
def template_hash(app: str) -> str:
    """In the alphabet that Kubernetes uses for generated names."""
    return "".join("456789bcdf"[int(digit)] for digit in str(zlib.crc32(app.encode())))


def manifest(kind: str, name: str, created: datetime, metadata: Manifest | None = None, **parts: Any) -> Manifest:
    identity = {"name": name, "uid": uid_of(kind, name), "creationTimestamp": created.isoformat()}
    return {"apiVersion": KINDS[kind].api_version, "kind": kind, "metadata": identity | (metadata or {}), **parts}


def resources(millicores: int, mebibytes: int) -> dict[str, str]:
    return {keys.CPU: f"{millicores}m", keys.MEMORY: f"{mebibytes}Mi"}


def pod_spec(requests: dict[str, str], limits: dict[str, str] | None = None, **more: Any) -> Manifest:
    container = {
        "name": "main",
        "image": "example.com/app",
        "resources": {"requests": requests, "limits": limits or {}},
    }
    return {"schedulerName": SCHEDULER, "containers": [container], **more}
