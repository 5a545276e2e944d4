"""When koord-manager's webhook renames a new pod's cpu and memory to batch or mid resources."""

import re
from collections.abc import Mapping

from koordweb.kube import classes, keys
from koordweb.kube.components import Deployment
from koordweb.kube.pods import Pod
from koordweb.kube.policies import ClusterColocationProfile

_SKIP_ANNOTATION = "config.koordinator.sh/skip-update-resources"
_SKIP_GATE = re.compile(r"ColocationProfileSkipMutatingResources\s*=\s*(1|t|true)\b", re.IGNORECASE)


def translated_names(pod: Pod, matched: list[ClusterColocationProfile], manager: Deployment) -> Mapping[str, str]:
    """The new name for each plain one. Empty where the webhook leaves them alone."""
    is_skipped = any(_SKIP_ANNOTATION in profile.metadata.annotations for profile in matched)
    if not matched or is_skipped or _SKIP_GATE.search(",".join(manager.flag_values("feature-gates"))):
        return {}
    return {classes.BATCH: keys.BATCH, classes.MID: keys.MID}.get(classes.classify(pod).priority_class, {})
