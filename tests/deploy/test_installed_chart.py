"""The chart on a real API server. Its pods run as processes, with their service account's token and nothing else."""

import json
import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
import requests
import yaml

from koordweb.kube import keys
from tests.support import scene
from tests.support.chart import CHART, Pod, install, rendered
from tests.support.compose import postgresql, redis, wait_until_healthy
from tests.support.console import Console, koordweb
from tests.support.keepsakes import Keepsakes, edit_a_node
from tests.support.programs import ROOT, eventually, free_port, program, running

PUBLIC_URL = "https://koordweb.example.com/ops"


@pytest.fixture(scope="module")
def plane(control_plane):
    scene.create_all(control_plane, scene.five_situations())
    return control_plane


def probed(pod, probe):
    """As kubelet asks: over plain HTTP, with the pod's address as Host, and knowing no prefix."""
    url = f"http://127.0.0.1:{pod.port}{pod.main[probe]['httpGet']['path']}"
    return requests.get(url, headers={"Host": "10.244.1.7:8000"}, allow_redirects=False, timeout=30)


def started(pod, stack):
    env = pod.env(pod.main)
    stack.enter_context(running(pod.command(pod.main), pod.log, env=env))
    eventually(lambda: probed(pod, "startupProbe").status_code == 200, errors=(OSError,))
    return Console(f"http://127.0.0.1:{pod.port}", env, pod.log)


def as_pod(plane, pod, method, path, body=None):
    headers = {"Authorization": f"Bearer {pod.token}", "Content-Type": "application/merge-patch+json"}
    return plane.http.request(method, plane.url + path, json=body, headers=headers, timeout=30).status_code


@pytest.fixture(scope="module")
def one_pod(plane, tmp_path_factory):
    notes = install(plane, "default", {"url": PUBLIC_URL, "ingress": {"enabled": True}})
    pod = Pod(plane, "default", "koordweb", tmp_path_factory.mktemp("one-pod"))
    with ExitStack() as stack:
        console = started(pod, stack)
        console.wait_until_ready("local")
        yield pod, console, notes


@pytest.mark.parametrize(
    "values",
    [
        {"url": PUBLIC_URL, "ingress": {"enabled": True, "tlsSecret": "tls", "className": "nginx"}},
        {"database": {"url": "postgres://db/k"}, "redis": {"url": "redis://cache"}, "secretKey": {"value": "k"}}
        | {"kubeconfig": {"existingSecret": "others", "contexts": ["prod"]}, "nodeSelector": {"pool": "ops"}},
        {"maintenance": True, "image": {"pullSecrets": ["registry"]}},
    ],
)
def test_a_server_side_dry_run_accepts_it_under_the_restricted_pod_security_standard(plane, values):
    kubectl = [program("kubectl"), "--kubeconfig", plane.kubeconfig(), "--cache-dir", plane.folder / "cache"]
    namespace = scene.manifest("Namespace", "ops", labels={"pod-security.kubernetes.io/warn": "restricted"})
    plane.http.post(plane.url + plane.path("Namespace"), json=namespace, timeout=30)

    done = subprocess.run(
        [*kubectl, "apply", "--dry-run=server", "--validate=strict", "--warnings-as-errors", "--filename", "-"],
        input=rendered(values),
        capture_output=True,
        text=True,
    )

    assert (done.returncode, done.stderr) == (0, "")
    assert "deployment.apps/koordweb created (server dry run)" in done.stdout


def test_the_service_account_may_follow_every_feed(one_pod):
    console = one_pod[1]
    listing = "from koordweb.inventory.models import FeedState as F; print({f.state for f in F.objects.all()})"
    command = [sys.executable, ROOT / "manage.py", "shell", "--no-imports", "--command", listing]

    assert console.api("clusters/local/nodes/")["count"] == 6
    assert subprocess.check_output(command, env=console.env, text=True) == "{'watching'}\n"


def test_it_may_not_patch_a_node_or_read_secrets_or_other_config_maps(plane, one_pod):
    pod, console, _ = one_pod

    assert as_pod(plane, pod, "GET", "/api/v1/nodes") == 200
    assert as_pod(plane, pod, "PATCH", "/api/v1/nodes/classes", {"metadata": {"annotations": {"a": "b"}}}) == 403
    for path in ("secrets", "namespaces/koordinator-system/secrets", "configmaps", "namespaces/kube-system/configmaps"):
        assert as_pod(plane, pod, "GET", f"/api/v1/{path}") == 403
    assert edit_a_node(console, "local", "classes").status_code == 403


def test_the_probes_answer_kubelet_although_pages_refuse_its_host(one_pod):
    pod, console, _ = one_pod
    answers = [probed(pod, probe) for probe in ("readinessProbe", "livenessProbe")]

    assert [(answer.status_code, answer.text) for answer in answers] == [(200, "ok\n")] * 2
    assert requests.get(f"{console.url}/ops/readyz", timeout=30).text == "ok\n"
    assert requests.get(f"{console.url}/ops/", headers={"Host": "10.244.1.7:8000"}, timeout=30).status_code == 400


def test_the_notes_say_how_to_sign_in_and_the_log_has_no_link(one_pod):
    pod, console, notes = one_pod
    command = re.search(r"exec deployment/koordweb .* -- koordweb (.*)", notes)[1]

    assert console.run(command).startswith(f"{PUBLIC_URL}/sign-in/")
    assert "/sign-in/" not in pod.log.read_text()


def test_a_real_prometheus_fires_every_rule_with_a_link_that_opens(one_pod, tmp_path):
    """The rules' thresholds and delays are taken out, so that a sound cluster fires them all."""
    pod, console, _ = one_pod
    groups = yaml.safe_load((CHART / "alerts.yaml").read_text())
    rules = groups["groups"][0]["rules"]
    for rule in rules:
        rule |= {"for": "0s", "expr": re.sub(r"(>|==) \d+", ">= 0", rule["expr"]).replace('severity="error"', "")}
    job = {
        "job_name": "koordweb",
        "authorization": {"credentials": console.http.headers["Authorization"].split()[1]},
        "static_configs": [{"targets": [f"127.0.0.1:{pod.port}"]}],
    }
    often = {"scrape_interval": "1s", "evaluation_interval": "500ms"}
    config, address = tmp_path / "config.json", f"127.0.0.1:{free_port()}"
    config.write_text(json.dumps({"global": often, "rule_files": ["rules.json"], "scrape_configs": [job]}))
    (tmp_path / "rules.json").write_text(json.dumps(groups))

    def all_firing():
        alerts = requests.get(f"http://{address}/api/v1/alerts", timeout=30).json()["data"]["alerts"]
        assert {alert["labels"]["alertname"] for alert in alerts} == {rule["alert"] for rule in rules}
        return alerts

    command = [program("prometheus"), "--config.file", config, "--web.listen-address", address]
    with running(command, tmp_path / "prometheus.log", cwd=tmp_path):
        alerts = eventually(all_firing, errors=(AssertionError, OSError))

    link = console.run("login-link").replace(PUBLIC_URL, console.url)
    session = requests.get(link, allow_redirects=False, timeout=30).cookies["koordweb_session"]
    for alert in alerts:
        summary, url = alert["annotations"]["summary"], alert["annotations"]["dashboard_url"]
        page = requests.get(url.replace(PUBLIC_URL, console.url), cookies={"koordweb_session": session}, timeout=30)
        assert url.startswith(f"{PUBLIC_URL}/clusters/local/")
        assert (page.status_code, page.history, "errorlist" in page.text) == (200, [], False), url
        assert "local" in summary
        assert not re.search(r"<|\(\)", summary)


def test_separate_pods_migrate_together_edit_a_node_and_come_back_from_pg_dump(plane, tmp_path):
    tools, dump = Path(program("postgres")).parent, tmp_path / "koordweb.dump"
    with ExitStack() as servers:
        server = f"postgres://koordweb@127.0.0.1:{servers.enter_context(postgresql(tmp_path / 'postgres.log'))}"
        broker = f"redis://127.0.0.1:{servers.enter_context(redis(tmp_path / 'redis.log'))}/0"
        plane.create(scene.manifest("Namespace", "separate"))
        secret = {"uri": f"{server}/koordweb\n", "config": plane.kubeconfig("other").read_text()}
        plane.call("POST", "/api/v1/namespaces/separate/secrets", {"metadata": {"name": "ours"}, "stringData": secret})
        values = {"database": {"existingSecret": "ours", "key": "uri"}, "redis": {"url": broker}}
        values["kubeconfig"] = {"existingSecret": "ours", "contexts": ["other"]}
        install(plane, "separate", values | {"secretKey": {"value": "k" * 50}, "allowWrites": True})
        web, *others = (Pod(plane, "separate", f"koordweb{part}", tmp_path) for part in ("", "-sync", "-work", "-beat"))
        assert [pod.spec["automountServiceAccountToken"] for pod in (web, *others)] == [True, True, True, False]

        with ExitStack() as stack:
            inits = [(pod, init) for pod in (web, *others) for init in pod.spec["initContainers"]]
            setups = [stack.enter_context(running(p.command(init), p.log, env=p.env(init))) for p, init in inits]
            assert [setup.wait(120) for setup in setups] == [0] * 4, [pod.log.read_text() for pod, _ in inits]
            for pod in others:
                stack.enter_context(running(pod.command(pod.main), pod.log, env=pod.env(pod.main)))
            console = started(web, stack)
            for cluster in ("local", "other"):
                console.wait_until_ready(cluster)
                assert console.api(f"clusters/{cluster}/nodes/")["count"] == 6
            for pod in others:
                wait_until_healthy(pod.main["readinessProbe"]["exec"]["command"], pod.env(pod.main))

            assert edit_a_node(console, "local", "classes").status_code == 200
            assert "3Gi" in plane.get("Node", "classes")["metadata"]["annotations"][keys.NODE_RESERVATION]
            assert "Use pg_dump" in koordweb("backup", tmp_path / "backup", env=console.env).stderr
            keepsakes = Keepsakes(console, "local")
            subprocess.run([tools / "pg_dump", "--format=custom", "--file", dump, f"{server}/koordweb"], check=True)
            assert [pod.log.read_text() for pod in (web, *others) if "Traceback" in pod.log.read_text()] == []

        psql = [tools / "psql", f"{server}/postgres", "-c", "DROP DATABASE koordweb", "-c", "CREATE DATABASE koordweb"]
        subprocess.run(psql, check=True)
        restore = [tools / "pg_restore", "--no-owner", "--single-transaction", "--dbname", f"{server}/koordweb", dump]
        subprocess.run(restore, check=True)
        with ExitStack() as stack:
            keepsakes.assert_found_in(started(web, stack))
