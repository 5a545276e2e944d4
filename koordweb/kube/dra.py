"""Dynamic resource allocation: the devices that drivers offer, and the claims on them."""

from koordweb.kube.meta import KubeObject


class DeviceClass(KubeObject):
    pass


class ResourceSlice(KubeObject):
    pass


class ResourceClaim(KubeObject):
    pass


class ResourceClaimTemplate(KubeObject):
    pass
