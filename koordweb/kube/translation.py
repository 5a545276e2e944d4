"""When koord-manager's webhook renames a new pod's cpu and memory to batch or mid resources."""

from collections.abc import Mapping

from koordweb.kube import classes, keys
from koordweb.kube.components import Deployment
from koordweb.kube.pods import Pod
from koordweb.kube.policies import ClusterColocationProfile

_SKIP_ANNOTATION = "config.koordinator.sh/skip-update-resources"


def gate_is_on(component: Deployment, gate: str, *, by_default: bool = False) -> bool:
    items = (item.partition("=") for item in ",".join(component.flag_values("feature-gates")).split(","))
    values = {name.strip(): value.strip().lower() in ("1", "t", "true") for name, _, value in items}
    return values.get(gate, by_default)


def translated_names(pod: Pod, matched: list[ClusterColocationProfile], manager: Deployment) -> Mapping[str, str]:
    """The new name for each plain one. Empty where the webhook leaves them alone."""
    is_skipped = any(_SKIP_ANNOTATION in profile.metadata.annotations for profile in matched)
    if not matched or is_skipped or gate_is_on(manager, "ColocationProfileSkipMutatingResources"):
        return {}
    return {classes.BATCH: keys.BATCH, classes.MID: keys.MID}.get(classes.classify(pod).priority_class, {})
