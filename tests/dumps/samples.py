"""One small cluster, and ways to write it down."""

import io
import json
import tarfile
import zipfile
from datetime import UTC, datetime

import msgspec
import yaml

from koordweb.sources.dumps import read_streams
from tests.support import scene

CAPTURED = datetime(2024, 3, 1, 12, tzinfo=UTC)
SECRET = "hunter2-is-the-password"


def _items():
    items = json.loads(json.dumps(scene.five_situations()))
    for item in items:
        item["metadata"]["creationTimestamp"] = "2024-03-01T11:15:00Z"
        if item["kind"] == "NodeMetric":
            item["status"]["updateTime"] = "2024-03-01T12:00:00Z"
        if item["kind"] == "Pod":
            item["spec"]["containers"][0] |= {"env": [{"name": "PASSWORD", "value": SECRET}], "args": [SECRET]}
    return items


ITEMS = _items()


def listed(items, **more):
    return {"apiVersion": "v1", "items": items, "kind": "List", "metadata": {"resourceVersion": ""}} | more


def as_json(items):
    return json.dumps(listed(items), indent=4).encode() + b"\n"


def as_yaml(items):
    return yaml.dump(json.loads(as_json(items)), Dumper=yaml.CSafeDumper).encode()


def raw_reply(kind, items, **metadata):
    own = [{k: v for k, v in item.items() if k not in ("kind", "apiVersion")} for item in items if item["kind"] == kind]
    version = next((item["apiVersion"] for item in items if item["kind"] == kind), "v1")
    return {"kind": f"{kind}List", "apiVersion": version, "metadata": metadata, "items": own}


def as_tar(files, mode="w"):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode=mode) as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return out.getvalue()


def as_zip(files, method=zipfile.ZIP_DEFLATED):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return out.getvalue()


def read(*contents, name="dump"):
    return read_streams([(name, io.BytesIO(content)) for content in contents])


def kept(dump):
    return {(type(o).__name__, o.namespace, o.name): msgspec.to_builtins(o) for o in dump.objects}


JSON, YAML = as_json(ITEMS), as_yaml(ITEMS)
CLEAN = kept(read(JSON))
