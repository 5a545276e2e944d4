"""Where a pod's spec and metadata lie: in the Pod itself, or in a Reservation's template."""

from collections.abc import Iterator
from typing import Literal

from koordweb.engine.framework.cycle_state import Subject
from koordweb.engine.remedies.patches import drop, put
from koordweb.kube.changes import Operation
from koordweb.kube.meta import ObjectMeta
from koordweb.kube.pods import Pod, PodSpec

Map = Literal["labels", "annotations"]


def spec_of(subject: Subject) -> PodSpec:
    return subject.spec if isinstance(subject, Pod) else subject.spec.template.spec


def spec_path(subject: Subject) -> tuple[str, ...]:
    return ("spec",) if isinstance(subject, Pod) else ("spec", "template", "spec")


def rewrite(subject: Subject, part: Map, key: str, value: str | None) -> Iterator[Operation]:
    """Sets a label or an annotation wherever it is written already, or with None removes it."""
    places: dict[tuple[str, ...], ObjectMeta] = {("metadata",): subject.metadata}
    if not isinstance(subject, Pod):
        places["spec", "template", "metadata"] = subject.spec.template.metadata
    for path, metadata in places.items():
        if key in getattr(metadata, part):
            yield drop(*path, part, key) if value is None else put(value, *path, part, key)
