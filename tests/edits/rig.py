"""koordweb in the test's own process, editing nodes of a real API server."""

import json
import socket
import threading
from contextlib import suppress
from datetime import timedelta
from itertools import count
from urllib.parse import urlsplit

from django.db.models import F
from django.test import Client
from django.utils import timezone

from koordweb.accounts.credentials import create_token
from koordweb.edits import audit, bulk, tasks
from koordweb.edits.models import Change
from koordweb.engine.ledger.koordlet import reported_annotations
from koordweb.jobs.leases import Lease
from koordweb.jobs.models import Job
from koordweb.kube import keys
from tests.support import scene
from tests.support.mirrored import Mirrored

BASE = "/api/v1/clusters/test"
_numbers = count()
_WORK = {audit.SETTLE: tasks.settle_changes, bulk.RUN: tasks.bulk_edit}


class Rig:
    """Nodes of 16 CPUs. The sync, koordlet and the workers each move only when the test says so."""

    def __init__(self, plane, annotations=None, nodes=1, user="admin", allow_writes=True, reported=None):
        self.plane, self.kubeconfig = plane, plane.kubeconfig(user=user)
        self.names = [f"node-{next(_numbers):04}" for _ in range(nodes)]
        self.name = self.names[0]
        self.topologies = {name: scene.topology(name, reported) for name in self.names}
        created = [plane.create(scene.node(name, annotations=annotations)) for name in self.names]
        self.mirrored = Mirrored(kubeconfig=str(self.kubeconfig), allow_writes=allow_writes)
        others = [*scene.installation(), *self.topologies.values(), *map(scene.metric, self.names)]
        self.mirrored.list([*created, *others])
        self.koordlet()
        self.editor = self.client("editor")

    def client(self, role, name=None):
        return Client(headers={"Authorization": f"Bearer {create_token(name or role, role)}"})

    def add(self, *manifests):
        for manifest in manifests:
            self.mirrored.change(manifest)
        self.mirrored.settle()

    def sync(self):
        self.add(*(self.plane.get("Node", name) for name in self.names))

    def koordlet(self):
        for name, topology in self.topologies.items():
            metadata = topology["metadata"]
            metadata["annotations"] = reported_annotations(self.annotations(name), metadata["annotations"])
        self.add(*self.topologies.values())

    def work(self):
        """One run of each job that has been asked for, however far ahead."""
        for job in Job.objects.filter(task__in=_WORK, due_at__isnull=False):
            Job.objects.filter(pk=job.pk).update(due_at=timezone.now())
            lease = Lease.claim(job.pk)
            _WORK[job.task](lease)
            lease.release()

    def age_entries(self, seconds):
        Change.objects.update(sent_at=F("sent_at") - timedelta(seconds=seconds))

    def annotations(self, name=None):
        return self.plane.get("Node", name or self.name)["metadata"].get("annotations", {})

    def reserved(self, name=None):
        return json.loads(self.annotations(name).get(keys.NODE_RESERVATION, "{}")).get("reservedCPUs")

    def annotate(self, annotations, name=None, manager="someone"):
        patch = {"metadata": {"annotations": annotations}}
        self.plane.patch("Node", name or self.name, patch, subresource=f"?fieldManager={manager}")

    def url(self, part="reservation"):
        return f"{BASE}/nodes/{self.name}/{part}/"

    def put(self, body, query="", part="reservation", etag=None, client=None):
        client = client or self.editor
        headers = {"If-Match": client.get(self.url(part))["ETag"] if etag is None else etag}
        return client.put(f"{self.url(part)}?{query}", json.dumps(body), "application/json", headers=headers)

    def post(self, path, body=None, **headers):
        return self.editor.post(f"{BASE}/{path}", json.dumps(body), "application/json", headers=headers)

    def get(self, path):
        response = self.editor.get(f"{BASE}/{path}")
        assert response.status_code == 200, response.text
        return response.json()

    def log(self, *fields, query=""):
        """Oldest first."""
        entries = self.get(f"changes/?ordering=at&{query}")["results"]
        return [tuple(entry[field] for field in fields) for entry in entries] if fields else entries


def reserving(cpus):
    return {keys.NODE_RESERVATION: f'{{"reservedCPUs":"{cpus}"}}'}


def pinned_pod(name, node, cpus):
    status = {keys.RESOURCE_STATUS: {"cpuset": cpus}}
    return scene.pod(name, "2", on=node, labels={keys.QOS_CLASS: "LSR"}, annotations=status)


class Relay:
    """Stands between koordweb and the API server, so that the line can go dead at a chosen moment."""

    def __init__(self, rig):
        self._server = urlsplit(rig.plane.url)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.lose = None
        """`request` or `reply`: the next one is lost, and the line stays dead until this is None again."""
        address = f"https://127.0.0.1:{self._listener.getsockname()[1]}"
        rig.kubeconfig.write_text(rig.kubeconfig.read_text().replace(rig.plane.url, address))
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                near = self._listener.accept()[0]
                far = socket.create_connection((self._server.hostname, self._server.port))
                for ends in ((near, far, "request"), (far, near, "reply")):
                    threading.Thread(target=self._carry, args=ends, daemon=True).start()

    def _carry(self, source, sink, direction):
        with suppress(OSError):
            while (data := source.recv(1 << 16)) and self.lose != direction:
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)
        source.close()
