"""koord-manager's ConfigMap: invalid, hidden behind an earlier entry, or without effect."""

from collections.abc import Iterator
from typing import Any

from koordweb.engine.config.installation import Installation
from koordweb.engine.findings import commands, ignored
from koordweb.engine.findings.catalogue import Problem, Target, finding, problem
from koordweb.engine.findings.coverage import is_whole, knows_settings
from koordweb.engine.ledger.colocation.strategy import InvalidConfig, Schema, colocation_document
from koordweb.engine.reports.findings import Finding
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.engine.state.nodesets import NodeSet
from koordweb.kube.configs import NormalizationConfig
from koordweb.kube.gojson import as_written
from koordweb.kube.messages import Message, Reference
from koordweb.kube.selectors import LabelSelector
from koordweb.kube.spelling import unknown_fields, with_guess

_KEY, _NORMALIZATION = "colocation-config", "cpu-normalization-config"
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
    document, edit = None, commands.on("edit", target)
    faults = {
        _NORMALIZATION: ignored.fault(installation.manager_config.get(_NORMALIZATION) or "{}", NormalizationConfig)
    }
    try:
        document = colocation_document(installation)
    except InvalidConfig as error:
        faults = {_KEY: error.args[0], **faults}
    if invalid := [Message("finding.document-invalid", key=key, why=why) for key, why in faults.items() if why]:
        yield from finding("colocation-config-invalid", target, problem("config-invalid", edit, documents=invalid))
    if document is None:
        return
    entries = {_title(position, entry): entry for position, entry in enumerate(document.nodeConfigs)}
    for code, problems in (
        ("colocation-entry-invalid", _invalid_entries(entries, schema)),
        ("colocation-entry-shadowed", _shadowed(entries, cluster) if is_whole(cluster, "Node") else ()),
        ("colocation-setting-ignored", (*_idle_values(document, entries), *_dropped(installation, schema))),
    ):
        yield from finding(code, target, *(each._replace(command=edit) for each in problems))


def _title(position: int, entry: Any) -> str:
    return f"nodeConfigs[{position}]" + (f" ({entry.name})" if entry.name else "")


def _invalid_entries(entries: dict[str, Any], schema: Schema) -> Iterator[Problem]:
    for title, entry in entries.items():
        if entry.nodeSelector is None:
            yield problem("entry-no-selector", entry=title)
        elif not entry.nodeSelector.valid:
            yield problem("entry-selector", entry=title, selector=str(entry.nodeSelector))
        elif fault := schema.fault(entry):
            yield problem("entry-value", entry=title, fault=fault)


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
            matched = [Reference("Node", name) for name in sorted(ledger.name for _, ledger in cluster.each(nodes))]
            advice = Message("finding.move-entry", entry=title, ahead_of=takers[0])
            yield problem("entry-shadowed", advice=advice, entry=title, nodes=matched, takers=takers)
        taken[title], claimed = nodes & ~claimed, claimed | nodes


def _demands(selector: LabelSelector) -> set[str]:
    return {
        *(f"{key} In ({value})" for key, value in selector.match_labels.items()),
        *map(str, selector.match_expressions),
    }


def _idle_values(document: Any, entries: dict[str, Any]) -> Iterator[Problem]:
    if not document.enable and (hopeful := [title for title, entry in entries.items() if entry.enable]):
        yield problem("enabled-below", entries=hopeful)
    for title, layer in {_KEY: document, **entries}.items():
        for name, known in _POLICIES.items():
            if (policy := getattr(layer, name)) and policy not in known:
                advice = Message("finding.set-to-one-of", name=name, known=known)
                yield problem(
                    "calculate-policy", advice=advice, place=title, key=name, policy=with_guess(policy, known)
                )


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
    for title, layer, struct in layers:
        if dropped := unknown_fields(layer, struct):
            advice = Message("finding.move-fields-up" if "clusterStrategy" in layer else "finding.correct-key")
            release = installation.manager.release.name
            yield problem("config-field", advice=advice, place=title, release=release, fields=dropped)
