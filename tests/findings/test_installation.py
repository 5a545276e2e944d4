import pytest
import yaml

from koordweb.engine.findings import unchecked
from tests.engine import builders as b
from tests.findings.clusters import alibaba, codes, commands, manager_config, only, running
from tests.support.worded import worded

SCHEDULER, MANAGER, KOORDLET = running("koord-scheduler"), running("koord-manager"), running("koordlet")
NODES = [b.node("a", labels={"pool": "x", "size": "big"}), b.node("b", labels={"pool": "y"})]


@pytest.mark.parametrize(
    ("code", "workloads", "name", "evidence"),
    [
        ("component-down", [running("koord-scheduler", 0), MANAGER], "koord-scheduler", "Every new pod"),
        ("component-down", [SCHEDULER, running("koord-manager", 0, 0)], "koord-manager", "scaled to zero"),
        ("component-down", [running("koordlet", 0, 0)], "koordlet", "selects no node"),
        ("component-degraded", [running("koord-scheduler", 1), MANAGER], "koord-scheduler", "1 of 2"),
        ("component-missing", [MANAGER], "koord-scheduler", "none of koord-scheduler"),
        ("version-skew", [SCHEDULER, MANAGER, running("koordlet", tag="v1.6.1")], "koordlet", "koordlet runs v1.6.1"),
    ],
)
def test_a_component_that_is_not_well(code, workloads, name, evidence):
    found = only(code, *NODES, *workloads)
    assert (found.name, evidence in found.evidence) == (name, True)


@pytest.mark.parametrize(
    "workloads",
    [
        [SCHEDULER, MANAGER, KOORDLET],
        [SCHEDULER, MANAGER],
        [KOORDLET],
        [b.component("koord-scheduler"), b.component("koord-manager")],
        [SCHEDULER, running("koord-manager", tag="v1.8.1"), running("koordlet", 1, tag="latest")],
        [alibaba(ownField=1), running("koord-manager", tag="v1.6.1-ack"), KOORDLET],
    ],
)
def test_components_that_are_well_or_cannot_be_judged(workloads):
    assert codes(*NODES, *workloads) == []


def test_a_component_without_a_status_is_unchecked():
    notes = worded(unchecked(b.Cluster(*NODES, SCHEDULER, b.component("koord-manager"), KOORDLET).state))
    assert "No status was found for koord-manager, so readiness was not checked." in notes


def test_a_scheduler_configuration_that_cannot_be_read():
    only("scheduler-config-unreadable", *NODES, b.config_map("koord-scheduler-config", koord_scheduler_config="a: ["))
    assert codes(*NODES, b.scheduler_config()) == []


@pytest.mark.parametrize(
    ("written", "sound", "evidence"),
    [
        ("-MidResource", "-MidResource,*", "no plugin runs"),
        ("batchresource", "BatchResource", "probably BatchResource"),
    ],
)
def test_a_mistaken_list_of_manager_plugins(written, sound, evidence):
    def manager(plugins):
        return running("koord-manager", flags=[f"--noderesource-plugins={plugins}"])

    assert evidence in only("manager-plugins-mistaken", *NODES, SCHEDULER, manager(written)).evidence
    assert codes(*NODES, SCHEDULER, manager(sound)) == []


def entry(name, labels, **fields):
    return {"name": name, "nodeSelector": {"matchLabels": labels}} | fields


POOL, BIG, ALL = entry("pool", {"pool": "x"}), entry("big", {"pool": "x", "size": "big"}), entry("all", {})


@pytest.mark.parametrize(
    ("code", "written", "sound", "evidence"),
    [
        ("colocation-config-invalid", {"enable": "true"}, {"enable": True}, "enable"),
        ("colocation-config-invalid", {"degradeTimeMinutes": 0}, {"degradeTimeMinutes": 1}, "may not be 0"),
        (
            "colocation-entry-invalid",
            {"nodeConfigs": [{"name": "n"}]},
            {"nodeConfigs": [ALL]},
            "(n) has no nodeSelector",
        ),
        ("colocation-entry-invalid", {"nodeConfigs": [entry("n", {"a b": ""})]}, {"nodeConfigs": [POOL]}, "malformed"),
        (
            "colocation-entry-invalid",
            {"nodeConfigs": [POOL | {"midCPUThresholdPercent": 101}]},
            {"nodeConfigs": [POOL | {"midCPUThresholdPercent": 100}]},
            "may not be 101",
        ),
        (
            "colocation-entry-shadowed",
            {"nodeConfigs": [POOL, BIG]},
            {"nodeConfigs": [BIG, POOL]},
            "(big) applies to no",
        ),
        (
            "colocation-entry-shadowed",
            {"nodeConfigs": [ALL, POOL]},
            {"nodeConfigs": [POOL, entry("y", {"pool": "y"}), entry("empty", {"pool": "z"}), ALL]},
            "nodeConfigs[0] (all) first",
        ),
        ("colocation-setting-ignored", {"clusterStrategy": {"enable": True}}, {"Enable": True}, "'clusterStrategy'"),
        (
            "colocation-setting-ignored",
            {"cpuCalculatePolicy": "request"},
            {"memoryCalculatePolicy": "request"},
            "usage",
        ),
        (
            "colocation-setting-ignored",
            {"nodeConfigs": [POOL | {"enable": True}]},
            {"enable": True, "nodeConfigs": [POOL | {"enable": False}]},
            "off everywhere",
        ),
    ],
)
def test_a_colocation_config_that_does_not_do_what_it_says(code, written, sound, evidence):
    found = only(code, *NODES, SCHEDULER, MANAGER, manager_config(written))

    assert evidence in found.evidence
    assert commands(found) == [["kubectl", "edit", "configmap/slo-controller-config", "--namespace=koordinator-system"]]
    assert codes(*NODES, SCHEDULER, MANAGER, manager_config(sound)) == []


def test_a_field_that_the_running_release_lacks():
    config = manager_config({"batchCPUThresholdPercent": 50})

    assert "v1.6 knows no field" in only("colocation-setting-ignored", *NODES, config, release="v1.6").evidence
    assert codes(*NODES, config, release="v1.7") == []


def test_a_malformed_normalization_config():
    only("colocation-config-invalid", *NODES, manager_config(cpu_normalization_config={"defaultRatio": "1.2"}))
    assert codes(*NODES, manager_config(cpu_normalization_config={"defaultRatio": 1.2})) == []


def descheduler(*, enabled=True, dry_run=False, **arguments):
    plugins = {"balance": {"enabled": [{"name": "LowNodeLoad"}]}} if enabled else {}
    profile = {"plugins": plugins, "pluginConfig": [{"name": "LowNodeLoad", "args": arguments}]}
    text = yaml.safe_dump({"dryRun": dry_run, "profiles": [profile]})
    return b.config_map("koord-descheduler-config", koord_descheduler_config=text)


EAGER = {"highThresholds": {"cpu": 50, "memory": 95}}


@pytest.mark.parametrize("arguments", [EAGER, {"nodePools": [{"name": "x"} | EAGER]}])
def test_eviction_below_the_scheduling_threshold(arguments):
    found = only("thresholds-conflict", *NODES, b.scheduler_config(), descheduler(**arguments))

    assert "above 50% of cpu, while koord-scheduler fills one up to 65%" in found.evidence
    assert "memory" not in found.evidence


@pytest.mark.parametrize(
    "config",
    [
        descheduler(enabled=False, **EAGER),
        descheduler(dry_run=True, **EAGER),
        descheduler(useDeviationThresholds=True, **EAGER),
        descheduler(highThresholds={"cpu": 75}),
        descheduler(highThresholds="high"),
    ],
)
def test_a_descheduler_that_does_not_fight_the_scheduler(config):
    assert codes(*NODES, b.scheduler_config(), config) == []


def test_batch_memory_offered_past_koordlets_eviction_threshold():
    def config(percent):
        colocation = {"enable": True, "memoryReclaimThresholdPercent": percent}
        return manager_config(colocation, resource_threshold_config={"clusterStrategy": {"enable": True}})

    evicting = running("koordlet", flags=["-feature-gates=BEMemoryEvict=true"])

    assert "up to 80%" in only("thresholds-conflict", *NODES, evicting, config(80)).evidence
    assert codes(*NODES, evicting, config(65)) == codes(*NODES, KOORDLET, config(80)) == []
