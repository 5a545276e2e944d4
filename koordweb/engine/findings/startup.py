"""What koord-scheduler and koord-manager read once, as they start."""

from collections.abc import Iterator

from koordweb.engine.config.installation import SCHEDULER_CONFIG
from koordweb.engine.findings import commands
from koordweb.engine.findings.catalogue import Target, finding, problem
from koordweb.engine.findings.components import installed
from koordweb.engine.reports.findings import Finding
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.kube.components import DEFAULT_NAMESPACE, MANAGER, SCHEDULER
from koordweb.kube.messages import Message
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
        found = problem("scheduler-config", commands.on("edit", target), why=installation.profiles_problem)
        yield from finding("scheduler-config-unreadable", target, found)
    if installation.manager_plugins is None or MANAGER not in workloads:
        return
    items, target = installation.manager_plugins, Target.of(workloads[MANAGER])
    flag, edit = ",".join(items), commands.on("edit", target)
    guesses = {name: meant(name, _PLUGINS) for name in (item.lstrip("-") for item in items)}
    if slips := [Message("finding.plugin-slip", name=name, guess=guess) for name, guess in guesses.items() if guess]:
        yield from finding("manager-plugins-mistaken", target, problem("no-such-plugin", edit, flag=flag, slips=slips))
    elif all(item.startswith("-") for item in items):
        advice = Message("finding.run-the-others", flag=",".join((*items, "*")))
        yield from finding("manager-plugins-mistaken", target, problem("no-plugin-runs", edit, advice, flag=flag))
