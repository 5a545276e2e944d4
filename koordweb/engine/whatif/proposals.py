"""A proposed change to the cluster: checking it, and the settings that it would leave."""

from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from koordweb.engine.admission.errors import BadQuestion
from koordweb.engine.config import releases
from koordweb.engine.config.installation import COLOCATION_CONFIG
from koordweb.engine.ledger.colocation.strategy import InvalidConfig, node_strategy
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.kube import keys
from koordweb.kube.components import ConfigMap
from koordweb.kube.gojson import with_fields
from koordweb.kube.messages import Message
from koordweb.kube.meta import ObjectMeta
from koordweb.kube.nodes import Node
from koordweb.kube.spelling import meant

_ANNOTATIONS = (keys.NODE_RESERVATION, keys.SYSTEM_QOS, keys.COLOCATION_STRATEGY, keys.USAGE_THRESHOLDS)


@dataclass(frozen=True)
class Proposal:
    annotations: dict[str, dict[str, str | None]] = field(default_factory=dict)
    """By node. None removes an annotation."""
    colocation: dict[str, Any] = field(default_factory=dict)
    """Laid over the top level of the cluster's colocation-config. None returns a setting to its default."""
    drain: list[str] = field(default_factory=list)
    koordinator: str = ""

    def __bool__(self) -> bool:
        return bool(self.annotations or self.colocation or self.drain or self.koordinator)


def check(proposal: Proposal, cluster: ClusterState) -> None:
    for part, names in (("annotations", proposal.annotations), ("drain", proposal.drain)):
        if missing := [name for name in names if name not in cluster.positions]:
            raise BadQuestion(part, Message("whatif.no-such-nodes", names=missing))
    for name, annotations in proposal.annotations.items():
        for key, text in annotations.items():
            if text is not None and (guess := meant(key, _ANNOTATIONS)):
                raise BadQuestion(f"annotations.{name}", Message("whatif.misspelt-annotation", key=key, guess=guess))
            if "koordinator.sh/" not in key:
                raise BadQuestion(f"annotations.{name}", Message("whatif.foreign-annotation", key=key))
    version = releases.parse_version(proposal.koordinator)
    if proposal.koordinator and (version is None or version[:2] not in releases.RELEASES):
        modelled = [release.name for release in releases.RELEASES.values()]
        raise BadQuestion(
            "koordinator", Message("whatif.unknown-release", release=proposal.koordinator, modelled=modelled)
        )


def manager_config(settings: dict[str, Any], cluster: ClusterState) -> ConfigMap:
    """koord-manager's ConfigMap, with these colocation settings."""
    installation = cluster.installation
    known = [*node_strategy(Node(), replace(installation, manager_config={})).settings, "nodeConfigs"]
    for name in settings:
        if name.lower() not in map(str.lower, known):
            release = installation.manager.release.name
            raise BadQuestion(f"colocation.{name}", Message("whatif.unknown-setting", release=release, known=known))
    data = installation.manager_config
    data = data | {COLOCATION_CONFIG: with_fields(data.get(COLOCATION_CONFIG), settings)}
    try:
        node_strategy(Node(), replace(installation, manager_config=data))
    except InvalidConfig as error:
        raise BadQuestion("colocation", Message("whatif.invalid-settings", error=error.args[0])) from error
    namespace, _, name = installation.manager_config_name.partition("/")
    return ConfigMap(ObjectMeta(name, namespace), data)
