"""Koordinator's own workloads and ConfigMaps."""

from koordweb.kube.meta import KubeObject, Slim, part

COMPONENT_LABEL = "koord-app"
DEFAULT_NAMESPACE = "koordinator-system"
SCHEDULER = "koord-scheduler"
MANAGER = "koord-manager"
COMPONENTS = (SCHEDULER, MANAGER, "koord-descheduler", "koordlet")
ALIBABA_CONFIG = ("ack-slo-config", "kube-system")
"""The name and namespace of the ConfigMap that marks Alibaba's managed edition."""

_KEPT_FLAGS = ("noderesource-plugins", "feature-gates", "config-namespace", "slo-config-name")
NETWORK_FLAG = "enable-network-topology-manager"


class ConfigMap(KubeObject):
    data: dict[str, str] = {}

    def slim(self) -> None:
        self.metadata.labels = {}


class ComponentContainer(Slim):
    image: str = ""
    command: list[str] = []
    args: list[str] = []

    def slim(self) -> None:
        """Keep a short list of flags, each rewritten as `--name=value`."""
        words = [*self.command, *self.args]
        self.command, self.args = [], []
        for word, following in zip(words, [*words[1:], ""], strict=False):
            name, equals, value = word.lstrip("-").partition("=")
            if word.startswith("-") and name in _KEPT_FLAGS:
                self.args.append(f"--{name}={value if equals else following}")
            elif word.startswith("-") and name == NETWORK_FLAG:
                self.args.append(f"--{name}={value if equals else 'true'}")


class ComponentPodSpec(Slim):
    containers: list[ComponentContainer] = []


class ComponentTemplate(Slim):
    spec: ComponentPodSpec = part(ComponentPodSpec)


class ComponentSpec(Slim):
    replicas: int = 1
    template: ComponentTemplate = part(ComponentTemplate)


class ComponentStatus(Slim):
    """Kubernetes leaves a zero out, so only a status with no field at all says nothing."""

    observed_generation: int | None = None
    replicas: int | None = None
    ready_replicas: int | None = None
    unavailable_replicas: int | None = None
    desired_number_scheduled: int | None = None
    number_ready: int | None = None


class Component(KubeObject):
    spec: ComponentSpec = part(ComponentSpec)
    status: ComponentStatus = part(ComponentStatus)

    @property
    def role(self) -> str:
        return self.metadata.labels.get(COMPONENT_LABEL, self.name)

    @property
    def image(self) -> str:
        """The component's own image, rather than a sidecar's."""
        images = [container.image for container in self.spec.template.spec.containers]
        return next((image for image in images if self.role in image), images[0] if images else "")

    @property
    def tag(self) -> str:
        return self.image.partition("@")[0].rpartition("/")[2].partition(":")[2]

    def flag_values(self, name: str) -> list[str]:
        prefix = f"--{name}="
        arguments = (word for container in self.spec.template.spec.containers for word in container.args)
        return [word.removeprefix(prefix) for word in arguments if word.startswith(prefix)]

    def flag(self, name: str, default: str) -> str:
        return (self.flag_values(name) or [default])[-1]

    def slim(self) -> None:
        self.metadata.labels = {key: text for key, text in self.metadata.labels.items() if key == COMPONENT_LABEL}
        own = self.image
        for container in self.spec.template.spec.containers:
            container.image = own if container.image == own else ""
            container.slim()


class Deployment(Component):
    pass


class DaemonSet(Component):
    pass
