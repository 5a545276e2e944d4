"""Which nodes a bulk edit means."""

import re
from collections.abc import Collection

from koordweb.analysis.results import Results
from koordweb.analysis.whatif import NotReady
from koordweb.edits.errors import Refused
from koordweb.inventory import mirror
from koordweb.kube.selectors import LabelSelector, Requirement

MOST_NODES = 2000
_LONGEST_SELECTOR = 2000
_TERM = re.compile(r"(?P<key>[^ =!]+)(?: ?(?P<sign>==?|!=) ?(?P<value>[^ ]*)| (?P<set>in|notin) ?\((?P<values>.+)\))?")


def select_nodes(results: Results, names: Collection[str], selector: str) -> list[str]:
    if bool(names) == bool(selector.strip()):
        raise Refused({"nodes": "Give either node names or a label selector, and not both."})
    if gap := results.gap("Node"):
        raise NotReady(gap)
    nodes = mirror.restored(mirror.rows_of(results.cluster).filter(kind="Node"))
    if missing := sorted(set(names) - {node.name for node in nodes}):
        raise Refused({"nodes": f"{results.cluster} has no node {', '.join(map(ascii, missing[:5]))}."})
    if not names:
        wanted = _parse(selector)
        names = [node.name for node in nodes if wanted.matches(node.metadata.labels)]
    if not names:
        raise Refused({"selector": f"No node of {results.cluster} has labels that match {selector}."})
    if len(selected := sorted(set(names))) > MOST_NODES:
        raise Refused({"nodes": f"That is {len(selected):,} nodes. Split them: one edit takes up to {MOST_NODES:,}."})
    return selected


def _parse(selector: str) -> LabelSelector:
    """As `kubectl --selector` reads it."""
    if len(selector) > _LONGEST_SELECTOR:
        raise Refused({"selector": f"It may have at most {_LONGEST_SELECTOR:,} characters."})
    terms = re.split(r",(?![^(]*\))", " ".join(selector.split()))
    return LabelSelector(match_expressions=[_requirement(term.strip()) for term in terms])


def _requirement(term: str) -> Requirement:
    found = _TERM.fullmatch(term)
    if found and found["sign"]:
        result = Requirement(found["key"], "NotIn" if found["sign"] == "!=" else "In", [found["value"]])
    elif found and found["set"]:
        values = [value.strip() for value in found["values"].split(",")]
        result = Requirement(found["key"], "In" if found["set"] == "in" else "NotIn", values)
    else:
        result = Requirement(term.removeprefix("!").strip(), "DoesNotExist" if term.startswith("!") else "Exists")
    if not result.valid:
        raise Refused({"selector": f"{term!a} is no label test. Write pool=web, zone in (a,b), gpu or !gpu."})
    return result
