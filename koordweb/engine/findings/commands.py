"""The kubectl commands that fixes offer."""

from typing import Any

import msgspec

from koordweb.engine.findings.catalogue import Target
from koordweb.kube import kubectl
from koordweb.kube.components import COMPONENT_LABEL


def on(verb: str, target: Target, *words: str) -> str:
    """For Kubernetes' own kinds."""
    namespace = [f"--namespace={target.namespace}"] if target.namespace else []
    return kubectl.command(verb, f"{target.kind.lower()}/{target.name}", *namespace, *words)


def annotate(target: Target, key: str, value: str) -> str:
    return on("annotate", target, "--overwrite", f"{key}={value}")


def rewrite(target: Target, key: str, value: msgspec.Struct) -> str:
    return annotate(target, key, msgspec.json.encode(value).decode())


def label(target: Target, key: str, value: str) -> str:
    return on("label", target, "--overwrite", f"{key}={value}")


def set_field(target: Target, path: str, value: Any) -> str:
    return kubectl.patch(target.kind, target.namespace, target.name, [{"op": "add", "path": path, "value": value}])


def delete(target: Target) -> str:
    return kubectl.delete(target.kind, target.namespace, target.name)


def component_pods(role: str, node: str = "") -> str:
    place = [f"--field-selector=spec.nodeName={node}"] if node else []
    return kubectl.command("get", "pods", "--all-namespaces", f"--selector={COMPONENT_LABEL}={role}", *place)
