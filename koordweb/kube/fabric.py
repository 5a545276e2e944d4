"""The network's layers, such as spines and blocks, by which gangs are placed."""

from koordweb.kube.meta import KubeObject, Slim, part


class Layer(Slim):
    topology_layer: str = ""
    parent_topology_layer: str = ""
    label_key: list[str] = []


class NetworkSpec(Slim):
    network_topology_spec: list[Layer] = []


class ClusterNetworkTopology(KubeObject):
    spec: NetworkSpec = part(NetworkSpec)
