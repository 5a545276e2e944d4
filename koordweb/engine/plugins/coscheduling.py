"""Coscheduling: a gang's members are admitted only once enough of them exist. Placing them is in `rounds`."""

from collections.abc import Iterator

from koordweb.engine.config.profiles import Profile
from koordweb.engine.framework.cycle_state import CycleState
from koordweb.engine.framework.outcomes import Evidence, Outcome, Rejection, Stage, Unchecked
from koordweb.engine.state.gangs import Gang, gang_named
from koordweb.kube.gangs import ONCE_SATISFIED, membership
from koordweb.kube.messages import Message, verbatim
from koordweb.kube.meta import Unreadable


def judge(state: CycleState) -> Iterator[Outcome]:
    if (gang := gang_of(state)) is None:
        return
    if is_satisfied(state, gang):
        return
    yield from network_gaps(state, gang)
    group = [gang_named(state.cluster, name) for name in gang.group]
    if not (lacking := [other for other in group if not other.is_complete]):
        return
    gaps = state.gaps("PodGroup") if any(other.settings is None for other in lacking) else []
    gaps += [Unchecked(verbatim(str(bad))) for bad in state.cluster.objects.of(Unreadable) if bad.kind == "Pod"]
    yield from (Unchecked(gap.text, of_gang=True) for gap in gaps)
    if not gaps:
        yield _rejection(state, gang, lacking)


def gang_of(state: CycleState) -> Gang | None:
    """None where the pod is in no gang, or its scheduler knows of none."""
    known = "Coscheduling" in state.profile.plugins and state.reservation is None
    member = membership(state.pod.metadata) if known else None
    return gang_named(state.cluster, member.gang) if member else None


def network_gang(state: CycleState, gang: Gang) -> Gang | None:
    """The first gang of the group that asks to be placed by network topology, in a release that can."""
    group = (gang_named(state.cluster, name) for name in gang.group if state.release.schedules_gang_groups)
    return next((other for other in group if other.settings and other.settings.plans_network), None)


def network_gaps(state: CycleState, gang: Gang) -> list[Unchecked]:
    """What keeps its network plan from being worked out."""
    if network_gang(state, gang) is None:
        return []
    settings = filter(None, (gang_named(state.cluster, name).settings for name in gang.group))
    asked = {(own.plans_network, own.gather_rules) for own in settings}
    texts = [gap.text for gap in state.gaps("ClusterNetworkTopology", name="default")]
    if (True, None) in asked:
        texts.append(Message("gang.network-lost"))
    elif len(asked) > 1:
        texts.append(Message("gang.network-differs"))
    return [Unchecked(text, of_gang=True) for text in texts]


def match_policy(profile: Profile, gang: Gang) -> str:
    return (gang.settings and gang.settings.match_policy) or profile.arguments.gang.default_match_policy


def is_satisfied(state: CycleState, gang: Gang) -> bool:
    """Once a gang has started, its other members are scheduled like any pod."""
    names = gang.group if state.release.gang_satisfies_group else [gang.name]
    started = any(gang_named(state.cluster, name).bound for name in names)
    return started and gang.settings is not None and match_policy(state.profile, gang) == ONCE_SATISFIED


def _rejection(state: CycleState, gang: Gang, lacking: list[Gang]) -> Rejection:
    """The scheduler ends these reasons with the pod's name, which `scheduler_message.naming` adds."""
    release = state.release
    stage = Stage.BEFORE_PRE_FILTER if release.gang_satisfies_group else Stage.PRE_FILTER
    if "Coscheduling" in state.profile.pre_enqueue:
        stage = Stage.PRE_ENQUEUE
    if gang.settings is None:
        reason = f"gang has not init, gangName: {gang.name}"
    elif release.schedules_gang_groups:
        reason = f"gangGroup [{' '.join(gang.group)}] basic check: {_faults(gang, lacking)}, "
        reason += f"current gang: {gang.name}"
    elif not gang.is_complete:
        reason = f"gang child pod not collect enough, gangName: {gang.name}"
    else:
        # Its own gang is admitted, and then waits at Permit in vain.
        reason, stage = f"its group also needs gang {lacking[0].name}", Stage.PERMIT
    facts = [
        Message("gang.lacks-members", gang=g.reference, present=g.present, needed=g.settings.minimum)
        if g.settings
        else Message("gang.lacks-minimum", gang=g.reference)
        for g in lacking
    ]
    code = "gang-incomplete" if gang.settings else "gang-undefined"
    return Rejection(code, reason, stage=stage, evidence=Evidence(facts=facts))


def _faults(gang: Gang, lacking: list[Gang]) -> str:
    faults = {
        "doesn't exists": [other.name for other in lacking if not other.settings and not other.present],
        "has not init": [other.name for other in lacking if not other.settings and other.present],
        "child pod not collect enough": gang.group if any(other.settings for other in lacking) else [],
    }
    return ", ".join(f"memberGangs [{' '.join(names)}] {fault}" for fault, names in faults.items() if names)
