"""What the chart renders."""

import pytest
import yaml

from koordweb import __version__
from koordweb.sources.feeds import feeds_for
from tests.support.chart import CHART, helm, objects, rendered

SEPARATE = {"database": {"url": "postgres://db/k"}, "redis": {"existingSecret": "cache"}, "secretKey": {"value": "k"}}
WATCHED = {"serviceMonitor": {"enabled": True, "tokenSecret": "scrape"}, "prometheusRule": {"enabled": True}}


def rights(values=None):
    return {
        (role["metadata"].get("namespace", ""), group, resource, name, verb)
        for role in objects("ClusterRole", values) + objects("Role", values)
        for rule in role["rules"]
        for group in rule["apiGroups"]
        for resource in rule["resources"]
        for name in rule.get("resourceNames", [""])
        for verb in rule["verbs"]
    }


def settings(values):
    [deployment] = objects("Deployment", values)
    return {e["name"]: e.get("value") for e in deployment["spec"]["template"]["spec"]["containers"][0]["env"]}


@pytest.mark.parametrize("values", [{}, SEPARATE | WATCHED, {"maintenance": True}])
def test_it_lints_and_renders_the_same_twice(values):
    linted = helm("lint", "--strict", CHART, values=values)

    assert linted.returncode == 0, linted.stdout
    assert rendered(values) == rendered(values)


def test_by_default_it_is_one_pod_of_this_release_and_a_volume():
    [deployment], [claim] = objects("Deployment"), objects("PersistentVolumeClaim")
    pod = deployment["spec"]["template"]["spec"]

    assert (deployment["spec"]["replicas"], deployment["spec"]["strategy"]) == (1, {"type": "Recreate"})
    assert pod["volumes"][0]["persistentVolumeClaim"] == {"claimName": claim["metadata"]["name"]}
    assert pod["containers"][0]["image"] == f"koordweb:{__version__}"
    assert objects("Secret") == objects("PersistentVolumeClaim", SEPARATE) == []


def test_its_rights_are_those_of_the_feeds_and_no_more():
    places = {
        (feed.namespace, feed.kind.group, feed.kind.plural, feed.field_selector.partition("metadata.name=")[2])
        for feed in feeds_for()
    }
    needed = {place for place in places if not place[0] or ("", *place[1:]) not in places}

    assert rights() == {(*place, verb) for place in needed for verb in ("list", "watch")}
    assert rights({"allowWrites": True}) - rights() == {("", "", "nodes", "", verb) for verb in ("get", "patch")}
    assert rights({"clusterName": "", "demo": True}) == set()


def test_the_ingress_and_the_settings_follow_the_url():
    values = {"url": "https://ops.example.com:8443/koordweb/", "ingress": {"enabled": True, "tlsSecret": "tls"}}
    [ingress] = objects("Ingress", values)
    [rule] = ingress["spec"]["rules"]

    assert (rule["host"], rule["http"]["paths"][0]["path"]) == ("ops.example.com", "/koordweb")
    assert ingress["spec"]["tls"] == [{"hosts": ["ops.example.com"], "secretName": "tls"}]
    assert settings(values).items() >= {"KOORDWEB_URL": values["url"], "KOORDWEB_PROXIES": "1"}.items()


def test_the_services_names_are_allowed_without_a_url():
    names = settings({})["KOORDWEB_ALLOWED_HOSTS"].split(",")
    [service] = objects("Service", {})

    assert service["metadata"]["name"] in names and "*" not in names


def test_extra_settings_win_and_may_be_numbers_or_maps():
    given = {"KOORDWEB_DEMO": 50, "KOORDWEB_HSTS_SECONDS": 31536000, "KOORDWEB_OIDC_ROLES": {"sre": "admin"}}

    assert [settings({"env": given})[name] for name in given] == ["50", "31536000", '{"sre":"admin"}']


def test_the_prometheus_operator_gets_the_rules_and_the_token():
    [rule], [monitor] = objects("PrometheusRule", WATCHED), objects("ServiceMonitor", WATCHED)
    [service] = objects("Service")

    assert rule["spec"] == yaml.safe_load((CHART / "alerts.yaml").read_text())
    assert monitor["spec"]["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    assert monitor["spec"]["endpoints"][0]["authorization"]["credentials"] == {"name": "scrape", "key": "token"}


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"redis": {"url": "redis://cache"}}, "Redis needs PostgreSQL too"),
        (SEPARATE | {"secretKey": {}}, "must share a secret key"),
        ({"ingress": {"enabled": True}}, "An Ingress needs url"),
        ({"kubeconfig": {"existingSecret": "others"}}, "Set both"),
        ({"serviceMonitor": {"enabled": True}}, "needs a token"),
        ({"allowWrite": True}, "allowWrite"),
        ({"allowWrites": "false"}, "allowWrites"),
    ],
)
def test_wrong_values_are_refused(values, words):
    done = helm("template", CHART, values=values)

    assert (done.returncode, words in done.stderr) == (1, True), done.stderr
