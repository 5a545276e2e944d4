"""Setting one annotation of a Node."""

from koordweb.engine.ledger.koordlet import reported_annotations
from koordweb.engine.ledger.node import NodeObjects
from koordweb.engine.remedies.patches import patch_of, put
from koordweb.engine.remedies.steps import Step
from koordweb.kube import keys, kubectl

_COPIED = "koordlet copies this to the NodeResourceTopology within seconds, and the scheduler reads the CPUs there."


def annotating(source: NodeObjects, key: str, value: str, *, code: str, text: str, cost: str) -> Step:
    node, topology = source.node, source.topology
    has_map = node.is_annotated or node.metadata.annotations
    operation = put(value, "metadata", "annotations", key) if has_map else put({key: value}, "metadata", "annotations")
    changes = [patch_of(node, [operation])]
    if key == keys.NODE_RESERVATION and topology and (reported := topology.metadata.annotations):
        copy = reported_annotations(node.metadata.annotations | {key: value}, reported).get(key)
        if copy != reported.get(key):
            changes.append(patch_of(topology, [put(copy, "metadata", "annotations", key)]))
    command = kubectl.command("annotate", "--overwrite", f"node/{node.name}", f"{key}={value}")
    return Step(code, text, changes, cost=cost, commands=(command,), note=_COPIED if len(changes) > 1 else "")
