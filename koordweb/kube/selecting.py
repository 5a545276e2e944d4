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
