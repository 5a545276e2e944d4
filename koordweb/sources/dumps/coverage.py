"""Which kinds a dump can answer for. A plain List cannot tell a kind that was left out from one that is empty."""

from collections.abc import Container, Iterator
from enum import StrEnum
from typing import NamedTuple

from koordweb.kube.earlier import not_exported
from koordweb.kube.kinds import KINDS
from koordweb.language import gettext
from koordweb.sources.dumps.capture import Capture
from koordweb.sources.dumps.gathering import Gathering
from koordweb.sources.dumps.traces import has_kubelets, omitted

_CLUSTER_INFO_LISTS = {"Node", "Event", "ReplicationController", "Pod"}
_USE_EXPORT = "Use `koordweb export`."


class Standing(StrEnum):
    HELD = "held"
    NOT_INSTALLED = "absent"
    ASSUMED_EMPTY = "empty"
    MISSING = "missing"


class Coverage(NamedTuple):
    standing: Standing
    detail: str = ""


def coverage_of(gathered: Gathering) -> dict[str, Coverage]:
    """By kind."""
    coverage = {
        name: Coverage(Standing.HELD)
        if gathered.seen[name] or name in gathered.lists
        else Coverage(Standing.ASSUMED_EMPTY, "The dump has none, so the cluster is taken to have none.")
        for name in KINDS
    }
    if gathered.captures:
        return recorded_coverage(max(gathered.captures, key=lambda c: c.at), +gathered.seen)
    lacking = {name for name, found in coverage.items() if found.standing is Standing.ASSUMED_EMPTY}
    coverage |= {name: _missing(why) for name, why in omitted(gathered.by_kind, lacking).items()}
    if gathered.lists.keys() >= _CLUSTER_INFO_LISTS:
        coverage |= _of_cluster_info(gathered, lacking)
    for (name, _), finished in gathered.pages.items():
        if name in KINDS and not finished:
            coverage[name] = _missing(f"The dump lacks the last page of the {KINDS[name].plural}. {_USE_EXPORT}")
    return coverage


def assumptions_of(gathered: Gathering, coverage: dict[str, Coverage]) -> Iterator[str]:
    yield from assumed_empty([name for name, found in coverage.items() if found.standing is Standing.ASSUMED_EMPTY])
    if gathered.other_kinds:
        yield gettext("Passed over, as kinds that koordweb does not read: {other_kinds}.").format(
            other_kinds=", ".join(sorted(gathered.other_kinds))
        )
    if gathered.captures or coverage["Pod"].standing is not Standing.HELD:
        return
    namespaces = {namespace for namespace, _ in gathered.objects["Pod"]}
    if len(namespaces) == 1 and has_kubelets(gathered.by_kind):
        yield gettext("All the dump's pods are in {namespaces}. Without -A, kubectl leaves out the rest.").format(
            namespaces=min(namespaces)
        )


def assumed_empty(kinds: list[str]) -> list[str]:
    """The assumption that names them, if there are any."""
    plurals = ", ".join(kind.plural for name, kind in KINDS.items() if name in kinds)
    return (
        [
            gettext("The dump has none of these, so the cluster is taken to have none: {plurals}.").format(
                plurals=plurals
            )
        ]
        if kinds
        else []
    )


def _missing(detail: str) -> Coverage:
    return Coverage(Standing.MISSING, detail)


def missing_in(coverage: dict[str, Coverage]) -> dict[str, str]:
    """By kind, why there is no answering for it."""
    return {kind: found.detail for kind, found in coverage.items() if found.standing is Standing.MISSING}


def recorded_coverage(capture: Capture, seen: Container[str]) -> dict[str, Coverage]:
    """`seen` are the kinds of which any file has an object."""
    lists = [entry for entry in capture.lists if not entry.optional]
    coverage = {}
    for name in KINDS:
        own = [entry for entry in lists if entry.kind == name]
        failed = next((entry for entry in own if entry.state in ("forbidden", "failed")), None)
        # Another file may make up for it.
        if name in seen and (not own or (failed and len(own) == 1)):
            coverage[name] = Coverage(Standing.HELD)
        elif failed:
            coverage[name] = _missing(f"The {failed.name} could not be read. {failed.detail}")
        elif not own:
            coverage[name] = _missing(not_exported(name))
        elif all(entry.state == "absent" for entry in own):
            coverage[name] = Coverage(Standing.NOT_INSTALLED, own[0].detail)
        else:
            coverage[name] = Coverage(Standing.HELD)
    return coverage


def _of_cluster_info(gathered: Gathering, lacking: set[str]) -> dict[str, Coverage]:
    # With ConfigMaps, someone has added what it leaves out.
    coverage = {
        name: _missing(f"`kubectl cluster-info dump` leaves out {KINDS[name].plural}. {_USE_EXPORT}")
        for name in (lacking if "ConfigMap" in lacking else ())
    }
    # Its lists do not name their namespaces. Every cluster has four, of which kube-public and kube-node-lease are bare.
    lengths = gathered.lists["Pod"]
    if (len(lengths) < 4 or lengths.count(0) < 2) and gathered.seen["Pod"] == sum(lengths):
        coverage["Pod"] = _missing(
            f"`kubectl cluster-info dump` wrote the pods of only {len(lengths)} of the namespaces, "
            "so nodes look emptier than they are. Give it --all-namespaces, or use `koordweb export`."
        )
    return coverage
