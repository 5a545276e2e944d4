"""Setting one annotation of a Node."""

from koordweb.engine.ledger.koordlet import reported_annotations
from koordweb.engine.ledger.node import NodeObjects
from koordweb.engine.remedies.patches import patch_of, put
from koordweb.engine.remedies.steps import Step
from koordweb.kube import keys, kubectl
from koordweb.kube.messages import Message


def annotating(source: NodeObjects, key: str, value: str, *, code: str, text: Message, cost: Message) -> Step:
    node, topology = source.node, source.topology
    has_map = node.is_annotated or node.metadata.annotations
    operation = put(value, "metadata", "annotations", key) if has_map else put({key: value}, "metadata", "annotations")
    changes = [patch_of(node, [operation])]
    if key == keys.NODE_RESERVATION and topology and (reported := topology.metadata.annotations):
        copy = reported_annotations(node.metadata.annotations | {key: value}, reported).get(key)
        if copy != reported.get(key):
            changes.append(patch_of(topology, [put(copy, "metadata", "annotations", key)]))
    command = kubectl.command("annotate", "--overwrite", f"node/{node.name}", f"{key}={value}")
    note = Message("delivery.copied-by-koordlet") if len(changes) > 1 else None
    return Step(code, text, changes, cost=cost, commands=(command,), note=note, node=node.name)
