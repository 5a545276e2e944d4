"""A change to colocation-config, for every node or for a pool, and the command that makes it.

Only the first `nodeConfigs` entry that selects a node applies to it. So a pool that is part of an entry gets a copy of
that entry ahead of it, and the rest of the pool an entry at the end. No other node's settings move.
"""

import json
import re
import shlex
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from koordweb.engine.admission.errors import BadQuestion
from koordweb.engine.config.installation import COLOCATION_CONFIG
from koordweb.engine.ledger.colocation.strategy import InvalidConfig, Schema, colocation_document, node_strategy
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.engine.whatif.answers import ConfigPatch
from koordweb.kube import gojson, kubectl
from koordweb.kube.components import ConfigMap
from koordweb.kube.messages import Message
from koordweb.kube.meta import ObjectMeta
from koordweb.kube.nodes import Node
from koordweb.kube.selectors import LabelSelector, Requirement

Json = dict[str, Any]
_ENTRIES = "nodeConfigs"


class _Entry(NamedTuple):
    """An entry of the new `nodeConfigs`: some fields, laid over the present entry at `base` if there is one."""

    base: int | None
    fields: Json


def changed_config(settings: Json, pool: LabelSelector | None, cluster: ClusterState) -> tuple[ConfigMap, ConfigPatch]:
    """koord-manager's ConfigMap as it would be."""
    installation = cluster.installation
    namespace, _, name = installation.manager_config_name.partition("/")
    text = installation.manager_config.get(COLOCATION_CONFIG)
    top, document = _named(settings, cluster, "colocation", [] if pool else [_ENTRIES]), gojson.as_written(text)
    present = [entry or {} for entry in document.get(_ENTRIES) or []]
    entries = unchanged = [_Entry(at, {}) for at in range(len(present))]
    try:
        if pool:
            colocation_document(installation)
            top, entries = {}, list(_aimed(entries, present, pool, top, cluster))
        elif written := top.get(_ENTRIES):
            colocation_document(installation)
            colocation_document(replace(installation, manager_config={COLOCATION_CONFIG: json.dumps(top)}))
            for entry in filter(None, written):
                entries = _with_entry(entries, present, entry, cluster)
            del top[_ENTRIES]
        laid = {_ENTRIES: [_laid(entry, present) for entry in entries]} if entries != unchanged else {}
        data = installation.manager_config | {COLOCATION_CONFIG: gojson.with_fields(text, top | laid)}
        new = colocation_document(replace(installation, manager_config=data))
        schema = Schema.of(installation.manager.release)
        for entry, decoded in zip(entries, new.nodeConfigs, strict=False):
            if entry.fields and (fault := schema.fault(decoded)):
                raise InvalidConfig(fault)
    except InvalidConfig as error:
        raise BadQuestion("colocation", Message("whatif.invalid-settings", error=error.args[0])) from error
    patch = {"data": {COLOCATION_CONFIG: data[COLOCATION_CONFIG]}} if _is_whole(text) else None
    if cluster.objects.get(ConfigMap, name, namespace) is None and "ConfigMap" not in installation.unread:
        literal = f"--from-literal={COLOCATION_CONFIG}={data[COLOCATION_CONFIG]}"
        command = kubectl.command("create", "configmap", name, f"--namespace={namespace}", literal)
    else:
        read = kubectl.command("get", f"configmap/{name}", f"--namespace={namespace}", "--output=json")
        program = _program(top, entries if laid else None, present)
        command = f"{read} | jq {shlex.quote(program)} | {kubectl.command('replace', '--filename=-')}"
    return ConfigMap(ObjectMeta(name, namespace), data), ConfigPatch(namespace, name, patch, command)


def _named(settings: Json, cluster: ClusterState, field: str, others: list[str]) -> Json:
    """Under the names that koord-manager gives them. It reads them whatever their case."""
    installation = cluster.installation
    known = [*node_strategy(Node(), replace(installation, manager_config={})).settings, *others]
    names = {name.lower(): name for name in known}
    for name in settings:
        if name.lower() not in names:
            cause = Message("whatif.unknown-setting", release=installation.manager.release.name, known=known)
            raise BadQuestion(f"{field}.{name}", cause)
    return {names[name.lower()]: value for name, value in settings.items()}


def _with_entry(entries: list[_Entry], present: list[Json], written: Json, cluster: ClusterState) -> list[_Entry]:
    """It changes the entry of its name, or else is aimed at the nodes that it selects."""
    fields = _named(written, cluster, f"colocation.{_ENTRIES}", ["name", "nodeSelector"])
    names = [_laid(entry, present).get("name") for entry in entries]
    if fields.get("name") and fields["name"] in names:
        own = entries[names.index(fields["name"])]
        return [_Entry(entry.base, entry.fields | fields) if entry is own else entry for entry in entries]
    if (pool := _selector(fields)) is None:
        raise BadQuestion(f"colocation.{_ENTRIES}", Message("whatif.entry-without-selector"))
    return list(_aimed(entries, present, pool, {n: v for n, v in fields.items() if n != "nodeSelector"}, cluster))


def _aimed(
    entries: list[_Entry], present: list[Json], pool: LabelSelector, settings: Json, cluster: ClusterState
) -> Iterator[_Entry]:
    left, asked = cluster.matching(pool), _requirements(pool)
    name = settings.get("name") or "-".join(re.findall(r"[a-z0-9]+", str(pool).lower().replace(" in (", " ")))
    for entry in entries:
        written = _laid(entry, present)
        selector = _selector(written)
        if selector is not None and (shared := left & cluster.matching(selector)):
            left, own = left & ~shared, _requirements(selector)
            if narrower := [requirement for requirement in asked if requirement not in own]:
                part = {"name": f"{written.get('name', 'entry')}-{name}", "nodeSelector": _written([*own, *narrower])}
                yield _Entry(entry.base, entry.fields | settings | part)
            else:
                entry = _Entry(entry.base, entry.fields | {n: value for n, value in settings.items() if n != "name"})
        yield entry
    if left or not cluster.matching(pool):
        yield _Entry(None, {"name": name, "nodeSelector": _written(asked)} | settings)


def _selector(entry: Json) -> LabelSelector | None:
    written = entry.get("nodeSelector")
    selector = None if written is None else gojson.decode_or_none(json.dumps(written), LabelSelector)
    return selector if selector is not None and selector.valid else None


def _requirements(selector: LabelSelector) -> list[Requirement]:
    return [*(Requirement(k, "In", [value]) for k, value in selector.match_labels.items()), *selector.match_expressions]


def _written(requirements: list[Requirement]) -> Any:
    """A selector as people write one, with `matchLabels` where that will do."""
    labels = {own.key: own.values[0] for own in requirements if own.operator == "In" and len(own.values) == 1}
    plain = _requirements(LabelSelector(labels))
    return msgspec.to_builtins(LabelSelector(labels, [own for own in requirements if own not in plain]))


def _laid(entry: _Entry, present: list[Json]) -> Json:
    return gojson.as_written(
        gojson.with_fields(json.dumps({} if entry.base is None else present[entry.base]), entry.fields)
    )


def _is_whole(text: str | None) -> bool:
    """What was not kept of the ConfigMap has left a null, or a mark, in its place."""
    return not text or ("null" not in text and gojson.NOT_KEPT not in text)


def _program(top: Json, entries: list[_Entry] | None, present: list[Json]) -> str:
    """For jq, which edits the cluster's own copy and so loses nothing. It stops if the entries have since changed."""
    steps = ["fromjson", *([f". + {gojson.compact(top)}"] if top else [])]
    if entries is not None:
        names = gojson.compact([entry.get("name") or "" for entry in present])
        terms = (
            " + ".join([f".[{base}]"] * (base is not None) + [gojson.compact(fields)] * bool(fields))
            for base, fields in entries
        )
        unchanged = f'[(. // [])[].name // ""] == {names}'
        steps.append(f'.{_ENTRIES} |= if {unchanged} then [{", ".join(terms)}] else error("{_ENTRIES} changed") end')
    return f'.data["{COLOCATION_CONFIG}"] |= ((. // "{{}}") | {" | ".join(steps)} | tojson)'
