"""What pages say in the situations that confuse people."""

import html
import re

import pytest

from koordweb.kube import keys
from tests.engine.builders import scheduler_config
from tests.support import scene


@pytest.fixture
def read(signed_in):
    viewer = signed_in("viewer")
    return lambda path: " ".join(re.sub(r"<[^>]+>", " ", viewer.get(f"/clusters/test/{path}").text).split())


def pinned(name, cpus):
    return scene.pod(name, "2", on="system-qos", annotations={keys.RESOURCE_STATUS: {"cpuset": cpus}})


def test_a_scheduler_without_a_ready_replica_is_said_before_anything_else(mirrored, read):
    assert "koord-scheduler has no ready replica" not in read("pods/default/six/")

    mirrored.change(
        scene.deployment("koord-scheduler") | {"status": {"replicas": 1, "unavailableReplicas": 1}}
    ).settle()

    page = read("pods/default/six/")
    assert page.index("koord-scheduler has no ready replica") < page.index("It fits")


def test_a_pod_that_is_pending_with_a_node_is_kept_apart(mirrored, read):
    mirrored.change(scene.pod("starting", "1", on="classes") | {"status": {"phase": "Pending"}}).settle()

    unscheduled, _, starting = read("pending/").partition("1 more is Pending with a node")
    assert "default/starting" in starting and "default/starting" not in unscheduled


def test_a_quota_refusal_says_that_nodes_are_not_the_problem(mirrored, read):
    quota = scene.manifest("ElasticQuota", "team", "default", spec={"min": {"cpu": "1"}, "max": {"cpu": "1"}})
    mirrored.change(quota).change(scene.pod("held", "2", labels={keys.QUOTA_NAME: "team"})).settle()

    assert "Nodes are not the problem" in read("pods/default/held/")


def test_the_one_cause_that_excludes_every_node_is_named(mirrored, read):
    mirrored.change(scene.pod("huge", "99", only_on="classes")).settle()

    assert "By itself, this rules out every node: Insufficient cpu." in read("pods/default/huge/")


def test_an_old_message_is_shown_beside_todays_with_its_age(mirrored, read):
    message = "0/6 nodes are available: 6 Insufficient memory."
    condition = {
        "type": "PodScheduled",
        "status": "False",
        "message": message,
        "lastTransitionTime": "2020-01-01T00:00:00Z",
    }
    mirrored.change(scene.pod("old", "99") | {"status": {"conditions": [condition]}}).settle()

    assert re.search(
        rf"6 Insufficient cpu\..*{message} differs Unschedulable since \d+ d ago", read("pods/default/old/")
    )
    assert "For 0 of 1 pending pod with a scheduler's message, koordweb's own calculation gives the same" in read("")


def test_batch_at_zero_names_the_reclaim_line_and_the_pods_above_it(mirrored, read):
    spark = scene.pod("spark", None, on="classes", labels={keys.QOS_CLASS: "BE"})
    spark["spec"]["containers"][0]["resources"] = {"requests": {keys.BATCH_CPU: "2000"}}
    mirrored.change(spark).change(scene.metric("classes", {"burstable": "10"})).settle()

    page = read("nodes/classes/")
    assert "More is in use than the reclaim threshold allows" in page
    assert "ask for more Batch CPU than is published: default/spark ( 2 cores )" in page


def test_the_cpu_map_marks_overlaps(mirrored, api):
    mirrored.change(pinned("on-reserved", "1,3")).change(pinned("fine", "4-5")).settle()

    cpu_map = api.get("/api/v1/clusters/test/nodes/system-qos/").json()["cpu_map"]

    holders = {cpu["id"]: cpu["holders"] for zone in cpu_map["zones"] for core in zone["cores"] for cpu in core}
    assert (holders[1], holders[2], holders[4], holders[6]) == (["system-qos", "pod"], ["kubelet"], ["pod"], [])
    assert (cpu_map["contested"], cpu_map["shared"]) == ("1", "2,6-7,10-15")


def test_the_cpu_map_says_which_kind_could_not_be_read(mirrored, read):
    mirrored.trouble("Reservation", "forbidden").settle()
    page = read("nodes/system-qos/")
    assert "Shared by pods that are not pinned 2-7,10-15" in page and "Reservations could not be read, so" in page

    mirrored.trouble("Pod", "forbidden").settle()
    assert "The rest: unknown, since pods could not be read" in read("nodes/system-qos/")


def test_a_reservation_shows_that_its_ttl_overrides_its_expires(mirrored, read):
    held = scene.reservation("week", "1", "classes", "web")
    held["metadata"]["creationTimestamp"], held["spec"]["expires"] = "2030-01-01T00:00:00Z", "2030-01-08T00:00:00Z"
    mirrored.change(held).settle()

    assert "but its ttl decides" in read("reservations/week/")


def test_cluster_text_cannot_break_out_of_the_tickets_markdown(mirrored, signed_in):
    condition = {"type": "PodScheduled", "status": "False", "message": "```\n# heading"}
    gated = scene.pod("odd", "1", schedulingGates=[{"name": "[x](y) @all"}]) | {"status": {"conditions": [condition]}}
    mirrored.change(gated).settle()

    ticket = signed_in("viewer").get("/clusters/test/pods/default/odd/").context["markdown"]

    assert "````\n```\n# heading\n````" in ticket
    assert r"\[x\](y) \@all" in ticket


def test_the_overview_counts_reservations_apart_from_pods(mirrored, read):
    old = scene.reservation("huge", "99", None, "web")
    old["metadata"]["creationTimestamp"] = "2020-01-01T00:00:00Z"
    mirrored.change(old).change(scene.pod("huge", "99")).settle()

    page = read("")
    pods = sum(map(int, re.findall(r"(\d+) pods? \D+ waiting", page)))

    assert f"{pods} pending pods and 1 Reservation" in page
    assert re.findall(r"\d+ (\w+) \D+ waiting \d{4} d", page) == ["Reservation"]
    assert page.index("pending pods") < page.index("finding") < page.index("What is free")


def test_a_gang_that_lacks_members_lists_no_nodes_and_gives_the_message_once(mirrored, signed_in):
    gang = {"gang.scheduling.koordinator.sh/name": "train", "gang.scheduling.koordinator.sh/min-available": "3"}
    mirrored.change(scene.pod("member", "99", annotations=gang)).settle()

    response = signed_in("viewer").get("/clusters/test/pods/default/member/")
    ticket, message = response.context["markdown"], response.context["explanation"].summary
    page = html.unescape(response.text).replace(ticket, "")

    assert (page.count(message), ticket.count(message)) == (1, 1)
    assert "/nodes/classes/" not in page and "| Nodes |" not in ticket


def test_a_node_says_once_what_is_off_and_shows_what_its_pods_use(mirrored, read):
    mirrored.change(scene.node("bare")).change(scene.metric("classes", {"burstable": "1234m"})).settle()

    assert read("nodes/bare/").count("no metric") == 1
    assert "default/burstable 1.23 cores" in read("nodes/classes/").partition("usage as koordlet measured it")[2]


def test_quotas_mark_who_borrows_and_link_only_the_pods_that_they_hold_back(mirrored, signed_in, read):
    team = {keys.QUOTA_NAME: "team"}
    mirrored.change(scene.manifest("ElasticQuota", "team", "default", spec={"min": {"cpu": "1"}, "max": {"cpu": "4"}}))
    mirrored.change(scene.pod("running", "3", on="classes", labels=team)).change(scene.pod("held", "2", labels=team))
    mirrored.change(scene.pod("astray", "100m", only_on="nowhere", labels=team)).settle()

    page = signed_in("viewer").get("/clusters/test/quotas/").text
    [link] = re.findall(r'href="/clusters/test/([^"]+)">holds back', page)
    listed = read(html.unescape(link))

    assert "borrows 2 cores" in read("quotas/") and '<rect class="borrowed" x="0" width="75.00"' in page
    assert "default/held" in listed and "default/astray" not in listed


def test_quotas_name_max_as_the_limit_where_runtime_quotas_are_off(mirrored, read):
    mirrored.change(scene.manifest("ElasticQuota", "team", "default", spec={"max": {"cpu": "4"}})).settle()
    assert "past its runtime" in read("quotas/")

    mirrored.change(scheduler_config(ElasticQuota={"enableRuntimeQuota": False})).settle()

    assert "past its max" in (page := read("quotas/")) and "past its runtime" not in page
