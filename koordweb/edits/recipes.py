"""The same edit for those who would rather make it with kubectl, or keep it in Git."""

import json
from collections import defaultdict
from collections.abc import Mapping

import yaml

from koordweb.edits.texts import Texts
from koordweb.inventory.models import Cluster
from koordweb.kube import kubectl


def commands(cluster: Cluster, patches: Mapping[str, Texts]) -> list[str]:
    """Nodes that get the same texts share a command."""
    sharing: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for node, patch in patches.items():
        if patch:
            sharing[_words(patch)].append(f"node/{node}")
    context = [f"--context={cluster.name}"] if cluster.origin == Cluster.Origin.LIVE else []
    return [kubectl.command(verb, *context, how, *nodes, *words) for (verb, how, *words), nodes in sharing.items()]


def _words(patch: Texts) -> tuple[str, ...]:
    """An undo restores any text. JSON spells out its control characters, even a NUL, which no argument can hold."""
    if not all(text.isprintable() for text in patch.values() if text):
        return "patch", "--type=merge", f"--patch={json.dumps({'metadata': {'annotations': patch}})}"
    return "annotate", "--overwrite", *(f"{key}-" if text is None else f"{key}={text}" for key, text in patch.items())


def manifest(patches: Mapping[str, Texts]) -> str:
    """A merge patch for each node.

    It has no `kind`, so `kubectl apply` refuses it. As a Node, it would prune whatever an earlier apply had set.
    """
    documents = [{"metadata": {"name": node, "annotations": dict(patch)}} for node, patch in patches.items() if patch]
    return yaml.safe_dump_all(documents, sort_keys=False, width=10_000)
