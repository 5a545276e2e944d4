"""Services and controllers, of which only the selectors are read: the default spread goes by them."""

from koordweb.kube.meta import KubeObject, Slim, part
from koordweb.kube.selectors import LabelSelector


class PlainSelection(Slim):
    selector: dict[str, str] | None = None


class Selection(Slim):
    selector: LabelSelector | None = None
    replicas: int = 1


class Service(KubeObject):
    spec: PlainSelection = part(PlainSelection)


class ReplicationController(KubeObject):
    spec: PlainSelection = part(PlainSelection)


class ReplicaSet(KubeObject):
    spec: Selection = part(Selection)


class StatefulSet(KubeObject):
    spec: Selection = part(Selection)


Controller = ReplicationController | ReplicaSet | StatefulSet
CONTROLLERS: dict[tuple[str, str], type[Controller]] = {
    ("v1", "ReplicationController"): ReplicationController,
    ("apps/v1", "ReplicaSet"): ReplicaSet,
    ("apps/v1", "StatefulSet"): StatefulSet,
}
"""By the apiVersion and kind of an owner reference."""


def selection_of(controller: Controller) -> LabelSelector:
    selector = controller.spec.selector
    return selector if isinstance(selector, LabelSelector) else LabelSelector(selector or {})
