"""A real etcd and kube-apiserver on loopback, with no kubelet and no controllers."""

import copy
import json
from contextlib import ExitStack, contextmanager

import requests
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from koordweb.kube.kinds import KINDS
from tests.support.programs import eventually, free_port, program, running

CUSTOM_KINDS = {
    "NodeMetric": True,
    "Reservation": True,
    "Device": False,
    "NodeResourceTopology": False,
    "ElasticQuota": False,
    "PodGroup": False,
    "ClusterColocationProfile": False,
    "ClusterNetworkTopology": False,
}
"""Whether each has a status subresource."""
_TOKENS = {"admin": "admin-token", "limited": "limited-token"}
_NO_CONTROLLERS = "ServiceAccount,Priority,TaintNodesByCondition,StorageObjectInUseProtection,DefaultTolerationSeconds"
_STATUS_SET_APART = ("Pod", "PersistentVolumeClaim", "PersistentVolume", "Deployment", "NodeMetric", "Reservation")


class ControlPlane:
    """User `admin` may do anything; user `limited` only what `grant` allows."""

    def __init__(self, folder, url, etcd_url, commands, stack):
        self.folder, self.url, self.etcd_url = folder, url, etcd_url
        self._commands, self._stack = commands, stack
        self.processes = {}
        """The latest `Popen` of `etcd` and of `apiserver`."""
        self.certificate = folder / "certs" / "apiserver.crt"
        self.http = requests.Session()
        self.http.trust_env = False
        self.http.verify = str(self.certificate)
        self.http.headers["Authorization"] = f"Bearer {_TOKENS['admin']}"

    def start(self, name):
        process = self._stack.enter_context(running(self._commands[name], self.folder / f"{name}.log"))
        # Nothing here is worth a graceful stop, which takes the API server many seconds.
        self._stack.callback(process.kill)
        self.processes[name] = process

    def start_apiserver(self, seconds=120):
        self.start("apiserver")
        eventually(lambda: self.http.get(self.url + "/readyz", timeout=5).ok, seconds, errors=(OSError,))

    def kill_apiserver(self):
        self.processes["apiserver"].kill()
        self.processes["apiserver"].wait()

    def restart_apiserver(self, seconds=120):
        """On the same port, with the same certificate and data."""
        self.kill_apiserver()
        self.start_apiserver(seconds)

    def kubeconfig(self, context="test", user="admin"):
        path = self.folder / f"kubeconfig-{user}-{context.replace('/', '-')}"
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": context,
            "clusters": [
                {"name": "c", "cluster": {"server": self.url, "certificate-authority": str(self.certificate)}}
            ],
            "users": [{"name": "u", "user": {"token": _TOKENS[user]}}],
            "contexts": [{"name": context, "context": {"cluster": "c", "user": "u"}}],
        }
        path.write_text(json.dumps(config))
        return path

    def call(self, method, path, body=None, **options):
        response = self.http.request(method, self.url + path, json=body, timeout=30, **options)
        assert response.ok, f"{method} {path}: {response.text}"
        return response.json()

    def path(self, kind_name, name="", namespace=""):
        kind = KINDS[kind_name]
        scope = f"/namespaces/{namespace}" if namespace else ""
        return f"/{'apis' if kind.group else 'api'}/{kind.api_version}{scope}/{kind.plural}/{name}".rstrip("/")

    def get(self, kind, name="", namespace=""):
        return self.call("GET", self.path(kind, name, namespace))

    def patch(self, kind, name, patch, namespace="", subresource=""):
        path = self.path(kind, name, namespace) + subresource
        return self.call("PATCH", path, patch, headers={"Content-Type": "application/merge-patch+json"})

    def delete(self, kind, name, namespace=""):
        return self.call("DELETE", self.path(kind, name, namespace), params={"gracePeriodSeconds": 0})

    def create(self, manifest):
        """Creates the object, status included. The server gives it a new uid."""
        manifest = copy.deepcopy(manifest)
        kind, metadata = manifest["kind"], manifest["metadata"]
        for assigned in ("uid", "resourceVersion", "creationTimestamp"):
            metadata.pop(assigned, None)
        namespace = metadata.get("namespace", "default") if KINDS[kind].namespaced else ""
        created = self.call("POST", self.path(kind, namespace=namespace), manifest)
        if manifest.get("status") and kind in _STATUS_SET_APART:
            return self.patch(kind, metadata["name"], {"status": manifest["status"]}, namespace, "/status")
        return created

    def install_crd(self, kind_name):
        kind = KINDS[kind_name]
        version = {
            "name": "v1alpha1",
            "served": True,
            "storage": True,
            "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}},
            "subresources": {"status": {}} if CUSTOM_KINDS[kind_name] else {},
        }
        crd = {
            "metadata": {
                "name": f"{kind.plural}.{kind.group}",
                "annotations": {"api-approved.kubernetes.io": "unapproved, for tests"},
            },
            "spec": {
                "group": kind.group,
                "scope": "Namespaced" if kind.namespaced else "Cluster",
                "names": {"plural": kind.plural, "kind": kind_name},
                "versions": [version],
            },
        }
        self.call("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", crd)
        eventually(lambda: self.get(kind_name))

    def grant(self, name, kinds, verbs=("get", "list", "watch")):
        group = "rbac.authorization.k8s.io"
        rules = [{"apiGroups": [KINDS[k].group], "resources": [KINDS[k].plural], "verbs": list(verbs)} for k in kinds]
        self.call("POST", f"/apis/{group}/v1/clusterroles", {"metadata": {"name": name}, "rules": rules})
        binding = {
            "metadata": {"name": name},
            "roleRef": {"apiGroup": group, "kind": "ClusterRole", "name": name},
            "subjects": [{"apiGroup": group, "kind": "User", "name": "limited"}],
        }
        self.call("POST", f"/apis/{group}/v1/clusterrolebindings", binding)


@contextmanager
def started_control_plane(folder, crds=tuple(CUSTOM_KINDS), etcd_flags=None, apiserver_flags=None):
    """Flags are given by name, without dashes in front, and win over the usual ones."""
    etcd, apiserver = program("etcd"), program("kube-apiserver")
    client_url, peer_url, port = f"http://127.0.0.1:{free_port()}", f"http://127.0.0.1:{free_port()}", free_port()
    key, tokens = folder / "service-account.key", folder / "tokens.csv"
    key.write_bytes(
        rsa.generate_private_key(65537, 2048).private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
        )
    )
    tokens.write_text(f"{_TOKENS['admin']},admin,1,system:masters\n{_TOKENS['limited']},limited,2\n")
    etcd_flags = {
        "data-dir": folder / "etcd",
        "unsafe-no-fsync": "true",
        "listen-client-urls": client_url,
        "advertise-client-urls": client_url,
        "listen-peer-urls": peer_url,
        "initial-advertise-peer-urls": peer_url,
        "initial-cluster": f"default={peer_url}",
        **(etcd_flags or {}),
    }
    apiserver_flags = {
        "etcd-servers": client_url,
        "cert-dir": folder / "certs",
        "bind-address": "127.0.0.1",
        "advertise-address": "127.0.0.1",
        "secure-port": port,
        "endpoint-reconciler-type": "none",
        "service-cluster-ip-range": "10.96.0.0/24",
        "token-auth-file": tokens,
        "authorization-mode": "RBAC",
        "service-account-key-file": key,
        "service-account-signing-key-file": key,
        "service-account-issuer": "koordweb-tests",
        "disable-admission-plugins": _NO_CONTROLLERS,
        **(apiserver_flags or {}),
    }
    commands = {
        name: [path, *(f"--{flag}={value}" for flag, value in flags.items())]
        for name, path, flags in (("etcd", etcd, etcd_flags), ("apiserver", apiserver, apiserver_flags))
    }
    with ExitStack() as stack:
        plane = ControlPlane(folder, f"https://127.0.0.1:{port}", client_url, commands, stack)
        plane.start("etcd")
        plane.start_apiserver()
        eventually(lambda: plane.get("Namespace", "default"))
        for kind in crds:
            plane.install_crd(kind)
        yield plane
