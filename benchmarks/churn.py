"""Pods that come and go."""

import random
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count

from benchmarks import protobuf
from benchmarks.bulk import filled_pod
from benchmarks.cluster import Cluster
from benchmarks.figures import repeating
from benchmarks.store import Store, key_of, names_of, renamed
from koordweb.sources.demo.manifests import Manifest
from koordweb.sources.demo.workloads import Workload
from tests.support.control_plane import ControlPlane

SMALL = Workload("platform", "churn", 20, 32)
_BEATS_PER_SECOND = 5
_LIFE_SECONDS = 3
_numbers = count()


@contextmanager
def churning(cluster: Cluster, plane: ControlPlane, per_second: int = 200) -> Iterator[Callable[[], float]]:
    """Half the changes put a pod on a random node, and half take one off. Yields the rate that has been kept so far."""
    store, chance, per_beat, beats = Store(plane), random.Random(0), per_second // _BEATS_PER_SECOND // 2, [0]

    def pod() -> Manifest:
        return SMALL.pod(f"{next(_numbers):08}", cluster.now, chance.choice(cluster.demo.machines).name)

    def create(how_many: int) -> None:
        alive.extend(born := [pod() for _ in range(how_many)])
        store.put((key_of(made), renamed(encoded, names_of(example), names_of(made))) for made in born)

    def beat(number: int) -> None:
        create(per_beat)
        store.write(deleted=[alive.popleft() for _ in range(per_beat)])
        beats[0] = number

    alive = deque([example := filled_pod(pod())])
    store.write(alive)
    path = plane.path("Pod", example["metadata"]["name"], SMALL.namespace)
    encoded = plane.http.get(plane.url + path, headers={"Accept": protobuf.MEDIA_TYPE}).content
    create(per_beat * _BEATS_PER_SECOND * _LIFE_SECONDS)
    started = time.monotonic()
    try:
        with repeating(beat, _BEATS_PER_SECOND):
            yield lambda: 2 * per_beat * beats[0] / (time.monotonic() - started)
    finally:
        store.write(deleted=alive)
