"""How a pod's request for one resource is set to a new total, container by container."""

from collections.abc import Iterator
from itertools import accumulate

from msgspec.structs import astuple, replace

from koordweb.engine.framework.cycle_state import Subject
from koordweb.engine.remedies.patches import put
from koordweb.engine.remedies.templates import spec_of, spec_path
from koordweb.kube import keys
from koordweb.kube.changes import Operation
from koordweb.kube.pods import Container, Pod, Resources
from koordweb.kube.quantity import Amounts, amounts, amounts_of, canonical, nanos, round_up
from koordweb.kube.requests import pod_requests

MEBIBYTE = 1 << 20
_Part = tuple[tuple[str | int, ...], Resources]
"""A block of requests and limits, with the path from the pod's spec to what holds it."""


def unit_of(resource: str) -> int:
    """The finest amount that an operator would write."""
    return MEBIBYTE if resource.endswith(("memory", "storage")) else 1


def quantity_of(resource: str, amount: int) -> str:
    """Batch cpu and devices are plain counts, where the canonical `2k` would only puzzle."""
    return canonical(resource, amount) if resource == keys.CPU or unit_of(resource) > 1 else str(amount)


def asked_by(subject: Subject) -> Amounts:
    """Without the overhead, which is not the pod's to change. A limit stands in for a missing request."""
    spec = spec_of(subject)

    def defaulted(containers: list[Container]) -> list[Container]:
        return [replace(c, resources=Resources(c.resources.limits | c.resources.requests)) for c in containers]

    bare = replace(
        spec, overhead={}, containers=defaulted(spec.containers), init_containers=defaulted(spec.init_containers)
    )
    return amounts(pod_requests(Pod(spec=bare)))


def resized(subject: Subject, resource: str, total: int) -> list[Operation]:
    """The largest containers give way first, so that a small sidecar keeps what it has."""
    spec = spec_of(subject)
    regular: list[_Part] = [(("containers", at), c.resources) for at, c in enumerate(spec.containers)]
    initial: list[_Part] = [(("initContainers", at), c.resources) for at, c in enumerate(spec.init_containers)]
    is_sidecar = [container.is_sidecar for container in spec.init_containers]
    running = regular + [part for part, stays in zip(initial, is_sidecar, strict=True) if stays]
    shares = _levelled([_amount(resources, resource) for _, resources in running], total, unit_of(resource))
    targets = {path: share for (path, _), share in zip(running, shares, strict=True)}
    beside = accumulate((targets.get(path, 0) for path, _ in initial), initial=0)
    for (path, resources), sidecars in zip(initial, beside, strict=False):
        targets.setdefault(path, min(_amount(resources, resource), total - sidecars))
    parts = regular + initial
    if spec.resources and resource in spec.resources.requests:
        parts.append(((), spec.resources))
        targets[()] = total
    return [operation for part in parts for operation in _set(subject, part, resource, targets[part[0]])]


def raised(subject: Subject, resource: str, extra: int) -> list[Operation]:
    """Adds to the largest container, or to the pod's own request where it has one."""
    spec = spec_of(subject)
    parts: list[_Part] = [(("containers", at), c.resources) for at, c in enumerate(spec.containers)]
    if spec.resources and resource in spec.resources.requests:
        parts = [((), spec.resources)]
    largest = sorted(parts, key=lambda part: -_amount(part[1], resource))[:1]
    return [op for part in largest for op in _set(subject, part, resource, _amount(part[1], resource) + extra)]


def capped(subject: Subject, resource: str) -> Iterator[Operation]:
    """Brings each limit that is above its request down to it."""
    spec = spec_of(subject)
    for field, containers in (("containers", spec.containers), ("initContainers", spec.init_containers)):
        for at, container in enumerate(containers):
            request, limit = (bound.get(resource, 0) for bound in astuple(container.resources))
            if 0 < nanos(request) < nanos(limit):
                yield put(str(request), *spec_path(subject), field, at, "resources", "limits", resource)


def _amount(resources: Resources, resource: str) -> int:
    return round_up(resource, nanos(resources.requests.get(resource, resources.limits.get(resource, 0))))


def _levelled(sizes: list[int], total: int, unit: int) -> list[int]:
    """Cut down to one level, with the odd units going to the largest. None falls below one unit."""
    shares, left = list(sizes), total
    ascending = sorted(range(len(sizes)), key=sizes.__getitem__)
    for done, at in enumerate(ascending):
        shares[at] = min(sizes[at], max(unit, left // (len(sizes) - done) // unit * unit))
        left -= shares[at]
    return shares


def _set(subject: Subject, part: _Part, resource: str, amount: int) -> Iterator[Operation]:
    """A limit that equals the request follows it: devices demand that, and a Guaranteed pod stays one."""
    path, resources = part
    if amount == (before := _amount(resources, resource)) or amount <= 0:
        return
    quantity, block = quantity_of(resource, amount), (*spec_path(subject), *path, "resources")
    if resource in resources.requests:
        yield put(quantity, *block, "requests", resource)
    if resource in resources.limits and amounts_of(resources.limits)[resource] <= max(before, amount):
        yield put(quantity, *block, "limits", resource)
