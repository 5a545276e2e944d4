"""Which nodes a bulk edit means."""

from collections.abc import Collection

from koordweb.analysis.results import Results
from koordweb.analysis.whatif import NotReady
from koordweb.edits.errors import Refused
from koordweb.inventory import mirror
from koordweb.kube.messages import Message
from koordweb.kube.selector_text import parse_selector
from koordweb.kube.selectors import LabelSelector
from koordweb.language import gettext as _
from koordweb.wording import say

MOST_NODES = 2000
_LONGEST_SELECTOR = 2000


def select_nodes(results: Results, names: Collection[str], selector: str) -> list[str]:
    if bool(names) == bool(selector.strip()):
        raise Refused({"nodes": _("Give either node names or a label selector, and not both.")})
    if gap := results.gap("Node"):
        raise NotReady(gap)
    nodes = mirror.restored(mirror.rows_of(results.cluster).filter(kind="Node"))
    if missing := sorted(set(names) - {node.name for node in nodes}):
        raise Refused(
            {"nodes": say(Message("edit.no-such-nodes", cluster=results.cluster.name, names=list(map(ascii, missing))))}
        )
    if not names:
        wanted = _parse(selector)
        names = [node.name for node in nodes if wanted.matches(node.metadata.labels)]
    if not names:
        raise Refused(
            {
                "selector": _("No node of {cluster} has labels that match {selector}.").format(
                    cluster=results.cluster, selector=selector
                )
            }
        )
    if len(selected := sorted(set(names))) > MOST_NODES:
        raise Refused(
            {
                "nodes": _("That is {count:,} nodes. Split them: one edit takes up to {most_nodes:,}.").format(
                    count=len(selected), most_nodes=MOST_NODES
                )
            }
        )
    return selected


def _parse(selector: str) -> LabelSelector:
    if len(selector) > _LONGEST_SELECTOR:
        raise Refused(
            {
                "selector": _("It may have at most {longest_selector:,} characters.").format(
                    longest_selector=_LONGEST_SELECTOR
                )
            }
        )
    try:
        return parse_selector(selector)
    except ValueError as error:
        raise Refused({"selector": str(error)}) from error
