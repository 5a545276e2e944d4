"""The Helm chart: rendering it, installing it, and playing kubelet for its pods, which run as plain processes."""

import base64
import json
import re
import subprocess
from pathlib import Path

import yaml

from tests.support.console import KOORDWEB, environment
from tests.support.programs import ROOT, free_port, program

CHART = ROOT / "deploy/koordweb"
_SERVICE_ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount"


def helm(*arguments, values=None):
    command = [program("helm"), *map(str, arguments), "--values", "-"]
    return subprocess.run(command, input=json.dumps(values or {}), capture_output=True, text=True, env=environment())


def rendered(values=None):
    done = helm("template", "koordweb", CHART, "--namespace", "ops", values=values)
    assert done.returncode == 0, done.stderr
    return done.stdout


def objects(kind, values=None):
    return [found for found in yaml.safe_load_all(rendered(values)) if found and found["kind"] == kind]


def install(plane, namespace, values=None):
    """Returns what Helm prints."""
    place = "--kubeconfig", plane.kubeconfig(), "--namespace", namespace, "--create-namespace"
    done = helm("upgrade", "--install", "koordweb", CHART, *place, values=values)
    assert done.returncode == 0, done.stderr
    return done.stdout


class Pod:
    """Only addresses and paths are changed from the Deployment: the pod's become loopback's and the test's."""

    def __init__(self, plane, namespace, deployment, folder):
        self._plane, self._core = plane, f"/api/v1/namespaces/{namespace}"
        self.spec = plane.get("Deployment", deployment, namespace)["spec"]["template"]["spec"]
        self.main, self.port, self.log = self.spec["containers"][0], free_port(), folder / f"{deployment}.log"
        # One pod stores the kubeconfig's path for the others, so what is read-only must be in one place for all.
        self._places = {_SERVICE_ACCOUNT: f"{folder}{_SERVICE_ACCOUNT}"}
        volumes = {volume["name"]: volume for volume in self.spec["volumes"]}
        for mount in self.main["volumeMounts"]:
            root = folder if mount.get("readOnly") else folder / deployment
            self._places[mount["mountPath"]] = f"{root}{mount['mountPath']}"
            self._mount(mount["mountPath"], self._files(volumes[mount["name"]]))
        if self.spec["automountServiceAccountToken"]:
            request = f"{self._core}/serviceaccounts/{self.spec['serviceAccountName']}/token"
            self.token = plane.call("POST", request, {"spec": {}})["status"]["token"]
            self._mount(_SERVICE_ACCOUNT, {"token": self.token, "ca.crt": plane.certificate.read_text()})

    def command(self, container):
        assert container["command"][0] == "koordweb"
        return [KOORDWEB, *container["command"][1:]]

    def env(self, container):
        given = {entry["name"]: self._value(entry) for entry in container["env"]}
        assert (given["KOORDWEB_HOST"], given["KOORDWEB_PORT"]) == ("0.0.0.0", "8000")
        return environment(**given | {"KOORDWEB_HOST": "127.0.0.1", "KOORDWEB_PORT": self.port})

    def _value(self, entry):
        if reference := entry.get("valueFrom", {}).get("secretKeyRef"):
            return self._secret(reference["name"], reference["key"])
        mounts = "|".join(self._places)
        return re.sub(rf"(?<![^:])({mounts})", lambda found: self._places[found[0]], entry.get("value", ""))

    def _secret(self, name, key):
        return base64.b64decode(self._plane.call("GET", f"{self._core}/secrets/{name}")["data"][key]).decode()

    def _files(self, volume):
        if secret := volume.get("secret"):
            return {item["path"]: self._secret(secret["secretName"], item["key"]) for item in secret["items"]}
        if "configMap" in volume:
            return self._plane.call("GET", f"{self._core}/configmaps/{volume['configMap']['name']}")["data"]
        return {}

    def _mount(self, path, files):
        folder = Path(self._places[path])
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            text = text.replace("https://kubernetes.default.svc", self._plane.url)
            (folder / name).write_text(text.replace(_SERVICE_ACCOUNT, self._places[_SERVICE_ACCOUNT]))
