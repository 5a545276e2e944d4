"""koord-manager's ConfigMap: invalid, hidden behind an earlier entry, or without effect."""

from collections.abc import Iterator
from typing import Any

from koordweb.engine.config.installation import Installation
from koordweb.engine.findings import commands, ignored
from koordweb.engine.findings.catalogue import Problem, Target, combined, finding
from koordweb.engine.findings.coverage import is_whole, knows_settings
from koordweb.engine.ledger.colocation.strategy import InvalidConfig, Schema, colocation_document
from koordweb.engine.reports.findings import Finding
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.engine.state.nodesets import NodeSet
from koordweb.kube.configs import NormalizationConfig
from koordweb.kube.gojson import as_written
from koordweb.kube.phrases import listed, quoted
from koordweb.kube.selectors import LabelSelector
from koordweb.kube.spelling import unknown_fields, with_guess

_KEY = "colocation-config"
_POLICIES = {
    "cpuCalculatePolicy": ("usage", "maxUsageRequest"),
    "memoryCalculatePolicy": ("usage", "maxUsageRequest", "request"),
}


def manager_config(installation: Installation) -> Target:
    namespace, _, name = installation.manager_config_name.partition("/")
    return Target("ConfigMap", namespace, name)


def check(cluster: ClusterState) -> Iterator[Finding]:
    installation = cluster.installation
    if not knows_settings(installation):
        return
    target, schema = manager_config(installation), Schema.of(installation.manager.release)
    document, invalid = None, []
    try:
        document = colocation_document(installation)
    except InvalidConfig as error:
        invalid.append(f"{_KEY} is invalid: {error}.")
    if (text := installation.manager_config.get("cpu-normalization-config")) and (
        why := ignored.fault(text, NormalizationConfig)
    ):
        invalid.append(f"cpu-normalization-config is invalid: {why}.")
    edit = commands.on("edit", target)
    if invalid:
        evidence = f"{' '.join(invalid)} koord-manager keeps its last good one, but only until it restarts."
        yield finding("colocation-config-invalid", target, evidence, "Correct the document.", edit)
    if document is None:
        return
    entries = {_title(position, entry): entry for position, entry in enumerate(document.nodeConfigs)}
    for code, problems in (
        ("colocation-entry-invalid", _invalid_entries(entries, schema)),
        ("colocation-entry-shadowed", _shadowed(entries, cluster) if is_whole(cluster, "Node") else ()),
        ("colocation-setting-ignored", (*_idle_values(document, entries), *_dropped(installation, schema))),
    ):
        yield from combined(code, target, [problem._replace(command=edit) for problem in problems])


def _title(position: int, entry: Any) -> str:
    return f"nodeConfigs[{position}]" + (f" ({entry.name})" if entry.name else "")


def _invalid_entries(entries: dict[str, Any], schema: Schema) -> Iterator[Problem]:
    for title, entry in entries.items():
        if entry.nodeSelector is None:
            advice = "Give it a nodeSelector; {} selects every node."
            yield Problem(f"{title} has no nodeSelector, so it applies to no node.", advice)
        elif not entry.nodeSelector.valid:
            evidence = f"The selector of {title}, {quoted(str(entry.nodeSelector))}, is malformed, so it is skipped."
            yield Problem(evidence, "Correct the selector.")
        elif fault := schema.fault(entry):
            evidence = f"In {title}, {fault}. All its values are discarded, yet it still hides the entries after it."
            yield Problem(evidence, "Correct the value.")


def _shadowed(entries: dict[str, Any], cluster: ClusterState) -> Iterator[Problem]:
    """An entry all of whose nodes go to earlier ones, unless it is their fallback."""
    taken: dict[str, NodeSet] = {}
    claimed: NodeSet = 0
    for title, entry in entries.items():
        if entry.nodeSelector is None or not entry.nodeSelector.valid:
            continue
        nodes, demands = cluster.matching(entry.nodeSelector), _demands(entry.nodeSelector)
        takers = [earlier for earlier, won in taken.items() if won & nodes]
        is_fallback = all(demands < _demands(entries[earlier].nodeSelector) for earlier in takers)
        if nodes and not nodes & ~claimed and not is_fallback:
            names = listed(ledger.name for _, ledger in cluster.each(nodes))
            yield Problem(
                f"{title} applies to no node: {names} match {listed(takers)} first, and only the first match counts.",
                f"Move {title} ahead of {takers[0]}, or merge them.",
            )
        taken[title], claimed = nodes & ~claimed, claimed | nodes


def _demands(selector: LabelSelector) -> set[str]:
    return {
        *(f"{key} In ({value})" for key, value in selector.match_labels.items()),
        *map(str, selector.match_expressions),
    }


def _idle_values(document: Any, entries: dict[str, Any]) -> Iterator[Problem]:
    if not document.enable and (hopeful := [title for title, entry in entries.items() if entry.enable]):
        yield Problem(
            f"enable is true in {listed(hopeful)}, but not at the top level, so colocation is off everywhere.",
            "Set enable to true at the top level, and to false in an entry for the other nodes.",
        )
    for title, layer in {_KEY: document, **entries}.items():
        for name, known in _POLICIES.items():
            if (policy := getattr(layer, name)) and policy not in known:
                evidence = f"In {title}, {name} is {with_guess(policy, known)}, which is read as usage."
                yield Problem(evidence, f"Set {name} to one of {', '.join(known)}.")


def _dropped(installation: Installation, schema: Schema) -> Iterator[Problem]:
    # Alibaba's manager has fields of its own, and so may a release that is only assumed.
    if installation.is_alibaba or installation.manager.assumption:
        return
    written = as_written(installation.manager_config.get(_KEY, ""))
    layers = [(_KEY, written, schema.document)]
    for key, entries in written.items():
        if key.lower() == "nodeconfigs" and isinstance(entries, list):
            layers += [
                (f"{key}[{at}]", entry, schema.entry) for at, entry in enumerate(entries) if isinstance(entry, dict)
            ]
    for title, layer, shape in layers:
        if dropped := unknown_fields(layer, shape):
            advice = "Correct or remove the key."
            if "clusterStrategy" in layer:
                advice = "Unlike the ConfigMap's other documents, this one has no clusterStrategy: move its fields up."
            release = installation.manager.release.name
            yield Problem(f"In {title}, koord-manager {release} knows no field {listed(dropped)}.", advice)
