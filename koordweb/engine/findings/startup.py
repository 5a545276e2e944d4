"""What koord-scheduler and koord-manager read once, as they start."""

from collections.abc import Iterator

from koordweb.engine.config.installation import SCHEDULER_CONFIG
from koordweb.engine.findings import commands
from koordweb.engine.findings.catalogue import Target, finding
from koordweb.engine.findings.components import installed
from koordweb.engine.reports.findings import Finding
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.kube.components import DEFAULT_NAMESPACE, MANAGER, SCHEDULER
from koordweb.kube.phrases import listed, quoted
from koordweb.kube.spelling import meant

_PLUGINS = (
    "MidResource",
    "BatchResource",
    "CPUNormalization",
    "ResourceAmplification",
    "GPUDeviceResource",
    "RDMADeviceResource",
)


def check(cluster: ClusterState) -> Iterator[Finding]:
    installation, workloads = cluster.installation, installed(cluster)
    if installation.profiles_problem:
        namespace = workloads[SCHEDULER].namespace if SCHEDULER in workloads else DEFAULT_NAMESPACE
        target = Target("ConfigMap", namespace, SCHEDULER_CONFIG)
        advice = f"Correct it before {SCHEDULER} next restarts, since it may then fail to start."
        command = commands.on("edit", target)
        yield finding("scheduler-config-unreadable", target, installation.profiles_problem, advice, command)
    if installation.manager_plugins is None or MANAGER not in workloads:
        return
    items, target = installation.manager_plugins, Target.of(workloads[MANAGER])
    flag = f"--noderesource-plugins is {quoted(','.join(items))}"
    if slips := [
        f"{name} (probably {guess})" for item in items if (guess := meant(name := item.lstrip("-"), _PLUGINS))
    ]:
        evidence, advice = f"{flag}, and there is no plugin {listed(slips)}.", "Correct the name."
    elif all(item.startswith("-") for item in items):
        evidence = f"{flag}. A list replaces the default, so no plugin runs, and no batch or mid resource is updated."
        advice = f"To run all the others, write {','.join((*items, '*'))}."
    else:
        return
    yield finding("manager-plugins-mistaken", target, evidence, advice, commands.on("edit", target))
