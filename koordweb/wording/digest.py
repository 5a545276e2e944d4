"""What of an explanation is worth reading, for its page, its Markdown and the terminal alike."""

import shlex
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from koordweb.engine.explain.explanations import Blocker, Explanation, NodeVerdict
from koordweb.kube.units import counts_gpus, gpu_percent
from koordweb.language import gettext as _
from koordweb.wording import say

SOME_DUMP = ("DUMP",)
"""In a command, where the reader's way to the cluster is not known."""


@dataclass
class NodeGroup:
    """Nodes with the same verdict and the same blockers, whatever their amounts."""

    nearest: NodeVerdict
    others: list[NodeVerdict]
    """Those that are among the explanation's nodes."""

    @property
    def count(self) -> int:
        """In the whole cluster."""
        return max(self.nearest.alike, 1 + len(self.others))


def node_groups(explanation: Explanation) -> list[NodeGroup]:
    """Nearest miss first. There are none where a quota, a gang or the like stops the pod whatever the node."""
    if explanation.rejections or explanation.cause == "gang-incomplete":
        return []
    alike: dict[Hashable, list[NodeVerdict]] = defaultdict(list)
    for node in explanation.nodes:
        alike[node.fits, frozenset(say(blocker.reason) for blocker in node.blockers)].append(node)
    return [NodeGroup(nearest, others) for nearest, *others in alike.values()]


def distinct_blockers(node: NodeVerdict) -> list[Blocker]:
    """The same cards, short by as much under another of their names, are not a further blocker."""
    found: dict[Hashable, Blocker] = {}
    for at, blocker in enumerate(node.blockers):
        cards = [(gpu_percent(a.resource, a.short), a.within) for a in blocker.amounts if counts_gpus(a.resource)]
        key = tuple(cards) if cards and len(cards) == len(blocker.amounts) else at
        if key not in found or blocker.facts:
            found[key] = blocker
    return list(found.values())


def about_nodes(explanation: Explanation) -> str:
    """All that is said of the nodes where there are no groups. A gang needs more than the one node that is judged."""
    if not explanation.nodes or explanation.gang:
        return ""
    if explanation.nodes[0].blockers:
        return _("Once that is settled, it still needs a node: none can take it now.")
    return "" if explanation.nodes[0].unchecked else _("Nodes are not the problem: at least one has room for it.")


def is_held_by_quota(explanation: Explanation) -> bool:
    return bool(explanation.quota) and any(blocker.plugin == "ElasticQuota" for blocker in explanation.rejections)


def plan_command(explanation: Explanation, source: Sequence[str]) -> str:
    """Empty unless the room is scattered. `source` are the words that name the cluster, and any `--try`."""
    if not explanation.shortage or explanation.shortage.kind != "scattered":
        return ""
    subject = ["--pod", f"{explanation.namespace}/{explanation.name}"]
    if explanation.kind == "Reservation":
        subject = ["--reservation", explanation.name]
    return shlex.join(["koordweb", "plan", "start", *source, *(() if "--try" in source else subject)])


def unrecorded_message(explanation: Explanation) -> str | None:
    """What the scheduler would write now, unless that is what it last wrote."""
    message, recorded = explanation.message or explanation.summary, explanation.recorded
    return None if recorded and (recorded.agrees or recorded.message == message) else message
