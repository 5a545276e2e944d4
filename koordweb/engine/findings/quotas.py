"""Quota labels that name no quota, and quotas that cannot keep their word."""

from collections.abc import Iterable, Iterator

from koordweb.engine.config.profiles import Profile
from koordweb.engine.findings import commands, ignored
from koordweb.engine.findings.catalogue import Problem, Target, finding, problem
from koordweb.engine.findings.coverage import has_quotas, is_whole
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.reports.findings import Finding
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.engine.state.quotas import BUILT_IN, ROOT, Directory, Quota, directory, lasting_allocatable, quota_tree
from koordweb.kube import keys
from koordweb.kube.messages import Amount, Message, Reference
from koordweb.kube.pods import Pod
from koordweb.kube.policies import ElasticQuota
from koordweb.kube.quantity import ResourceList, total
from koordweb.kube.spelling import meant, with_guess


def check_new_pod(pod: Pod, cluster: ClusterState) -> Iterator[Finding]:
    if profile := _enforcing(cluster):
        yield from _unknown_names([(Target.of(pod), pod.metadata.labels)], directory(cluster, profile))


def _enforcing(cluster: ClusterState) -> Profile | None:
    profiles = cluster.installation.profiles.values() if has_quotas(cluster) else ()
    return next((profile for profile in profiles if "ElasticQuota" in profile.prefilters), None)


def check(cluster: ClusterState) -> Iterator[Finding]:
    if (profile := _enforcing(cluster)) is None:
        return
    quotas = directory(cluster, profile)
    yield from _labels(cluster, quotas)
    for found in cluster.objects.of(ElasticQuota):
        if found.name not in (ROOT, *BUILT_IN):
            target, written = Target.of(found), found.metadata.annotations
            yield from finding("quota-invalid", target, *_invalid(Quota.of(found), quotas))
            problems = [
                *ignored.malformed(written, keys.QUOTA + "shared-weight", ResourceList, '{"cpu":"4","memory":"8Gi"}'),
                *ignored.malformed(written, keys.QUOTA + "namespaces", list[str], '["team-a","team-b"]'),
            ]
            yield from finding("annotation-ignored", target, *problems)
    for parent, children in quotas.children.items():
        if parent != ROOT and parent in quotas.quotas:
            yield from _oversold(
                _target(quotas.quotas[parent]), children, quotas.quotas[parent].min, Message("finding.own-min")
            )
    yield from _oversold_cluster(cluster, profile, quotas)


def _target(quota: Quota) -> Target:
    return Target("ElasticQuota", quota.namespace, quota.name)


def _labels(cluster: ClusterState, quotas: Directory) -> Iterator[Finding]:
    known = {*quotas.quotas, ROOT, ""}
    astray = (pod for pod in cluster.objects.of(Pod) if pod.metadata.labels.get(keys.QUOTA_NAME, "") not in known)
    labelled = [(Target.of(pod), pod.metadata.labels) for pod in astray if pod.awaits_node]
    for ledger in cluster.ledgers:
        if not known.issuperset(ledger.quota_labels):
            pods = (pod for pod in ledger.pods if not pod.is_reserve_pod and not pod.terminating)
            labelled += [(Target("Pod", pod.namespace, pod.name, ledger.name), pod.labels) for pod in pods]
    return _unknown_names(labelled, quotas)


def _unknown_names(labelled: list[tuple[Target, dict[str, str]]], quotas: Directory) -> Iterator[Finding]:
    names, known = tuple(quotas.quotas), {*quotas.quotas, ROOT, ""}
    for target, labels in labelled:
        if (name := labels.get(keys.QUOTA_NAME, "")) in known:
            continue
        guess = meant(name, names)
        found = problem(
            "in-default-quota" if quotas.quota_of(target.namespace, labels) else "in-no-quota",
            guess and commands.label(target, keys.QUOTA_NAME, guess),
            Message("finding.means-quota", guess=Reference("ElasticQuota", guess))
            if guess
            else Message("finding.create-quota"),
            name=name,
        )
        yield from finding("quota-label-unknown", target, found)


def _invalid(quota: Quota, quotas: Directory) -> Iterator[Problem]:
    for resource, low in quota.min.items():
        if low > (high := quota.max.get(resource, low)):
            yield problem("min-above-max", min=Amount(resource, low), max=Amount(resource, high))
    advice = Message("finding.correct-parent")
    if quota.parent != ROOT and quota.parent not in quotas.quotas:
        yield problem("no-parent", advice=advice, parent=with_guess(quota.parent, quotas.quotas))
    elif _is_its_own_ancestor(quota, quotas):
        yield problem("own-ancestor", advice=advice, parent=Reference("ElasticQuota", quota.parent))


def _is_its_own_ancestor(quota: Quota, quotas: Directory) -> bool:
    seen, name = set(), quota.parent
    while name in quotas.quotas and name not in seen:
        seen.add(name)
        name = quotas.quotas[name].parent
    return quota.name in seen


def _oversold_cluster(cluster: ClusterState, profile: Profile, quotas: Directory) -> Iterator[Finding]:
    top = [quota for quota in quotas.children[ROOT] if quota.name not in BUILT_IN]
    # Several trees each divide a total of their own.
    if not cluster.size or "MultiQuotaTree" in profile.gates or not is_whole(cluster, "Node"):
        return
    promised = total(quota.min for quota in top)
    pool, used = dict(cluster.totals(lasting_allocatable)), cluster.totals(_pod_requests)
    source = Message("finding.allocatable")
    # The tree looks at every pod, so it is built only if the pods outside all quotas could matter.
    if any(pool.get(r, 0) - used.get(r, 0) < promised[r] for r in promised):
        pool = quota_tree(cluster, profile).cluster_total
        source = Message("finding.allocatable-left")
    if short := [quota for quota in top if any(low and promised[r] > pool.get(r, 0) for r, low in quota.min.items())]:
        # The root may have no object, so the finding goes on the quota with the most to lose.
        largest = max(short, key=lambda quota: (quota.min.get(keys.CPU, 0), quota.name))
        yield from _oversold(_target(largest), top, pool, source)


def _pod_requests(ledger: Ledger) -> Iterable[tuple[str, int]]:
    return ledger.pod_requests.items()


def _oversold(target: Target, siblings: list[Quota], pool: dict[str, int], source: Message) -> list[Finding]:
    problems = [
        problem(
            "mins-oversold",
            quotas=[Reference("ElasticQuota", quota.name) for quota in siblings if quota.min.get(resource)],
            promised=Amount(resource, promised),
            source=source,
            pool=Amount(resource, pool.get(resource, 0)),
        )
        for resource, promised in sorted(total(quota.min for quota in siblings).items())
        if promised > max(0, pool.get(resource, 0))
    ]
    return finding("quota-min-oversold", target, *problems)
