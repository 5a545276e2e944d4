"""kubectl command lines, quoted for a POSIX shell.

An object is always written `kind/name`, and an option `--name=value`, so that no name can pass for an option.
"""

import shlex
from typing import Any

from koordweb.engine.reports.remedies import Change
from koordweb.kube.gojson import compact
from koordweb.kube.kinds import KINDS


def command(*words: str) -> str:
    return shlex.join(("kubectl", *words))


def patch(kind: str, namespace: str, name: str, body: Any) -> str:
    """A list is a JSON Patch, and anything else a strategic merge patch."""
    form = "json" if isinstance(body, list) else "strategic"
    return command("patch", *_address(kind, namespace, name), f"--type={form}", f"--patch={compact(body)}")


def json_patch(change: Change) -> str:
    return patch(change.kind, change.namespace, change.name, change.patch)


def delete(kind: str, namespace: str, name: str) -> str:
    return command("delete", *_address(kind, namespace, name))


def _address(kind: str, namespace: str, name: str) -> list[str]:
    # Other projects have Reservations, PodGroups and ElasticQuotas too.
    is_custom = kind in KINDS and "." in KINDS[kind].group
    resource = f"{KINDS[kind].plural}.{KINDS[kind].group}" if is_custom else kind.lower()
    return [f"{resource}/{name}", *([f"--namespace={namespace}"] if namespace else [])]
