"""Starting, running and cancelling bulk edits. One run of the job does one wave."""

from collections.abc import Collection
from contextlib import closing, suppress
from datetime import timedelta
from itertools import count

from django.contrib.auth.models import User
from django.db import transaction
from django.utils import timezone

from koordweb.accounts.access import Access, access_of
from koordweb.accounts.models import Role, Token
from koordweb.accounts.oidc import recheck_unattended
from koordweb.analysis.results import Missing, Results
from koordweb.analysis.whatif import NotReady
from koordweb.edits import audit
from koordweb.edits.apply import NodeEdit, require_confirmed, require_editor, write
from koordweb.edits.errors import EditError, NotWritten, Refused, Unconfirmed, WrongState
from koordweb.edits.models import BulkEdit, Change, Target
from koordweb.edits.planning import Plan
from koordweb.edits.texts import texts_of, versions_of
from koordweb.inventory.clusters import source_of
from koordweb.inventory.models import Cluster
from koordweb.jobs.leases import Lease, stopping
from koordweb.jobs.scheduling import request
from koordweb.kube.units import printable
from koordweb.language import gettext as _
from koordweb.sources.base import Source

State, Outcome = BulkEdit.State, Change.Outcome

RUN = "koordweb.bulk_edit"
_WHILE_IN_DOUBT = timedelta(seconds=2)


def start(
    cluster: Cluster, plan: Plan, starter: User | Token, reason: str = "", confirmed: Collection[str] = ()
) -> BulkEdit:
    access = access_of(starter)
    require_editor(cluster, access)
    if refusals := {step.report.node: step.report.refusal for step in plan.steps if step.report.refusal}:
        more = (
            {"nodes": _("{count} more are refused too.").format(count=len(refusals) - 10)} if len(refusals) > 10 else {}
        )
        raise Refused(dict(list(refusals.items())[:10]) | more)
    require_confirmed(plan.hazards, confirmed)
    bulk, positions = plan.bulk, count()
    bulk.cluster, bulk.actor, bulk.at = cluster.name, access.actor, timezone.now()
    bulk.reason = printable(reason) or bulk.reason
    bulk.user, bulk.token = (None, starter) if isinstance(starter, Token) else (starter, None)
    with transaction.atomic():
        bulk.save()
        Target.objects.bulk_create(
            Target(
                bulk=bulk,
                wave=next(positions) // bulk.wave_size + 1 if step.patch else 0,
                confirmed=[hazard.code for hazard in step.report.warnings],
                undoes=step.undoes,
                **Target.columns(step.report.node, texts_of(step.before, step.patch), step.patch),
            )
            for step in plan.steps
        )
        request(RUN, bulk.pk)
    return bulk


def cancel(cluster: Cluster, bulk: BulkEdit, access: Access) -> None:
    """A patch that is already on its way finishes, and is reported."""
    require_editor(cluster, access)
    if not _finish(bulk, State.CANCELLED, f"Cancelled by {access.actor}."):
        raise WrongState(_("{bulk} has already ended, so there is nothing to cancel.").format(bulk=bulk))


def run_wave(bulk: BulkEdit, lease: Lease) -> None:
    """Safe to repeat after a crash: a node that has an audit entry is never tried again."""
    cluster = Cluster.objects.filter(name=bulk.cluster, active=True, allow_writes=True).first()
    if cluster is None:
        _finish(bulk, State.HALTED, f"{bulk.cluster} no longer allows writes.")
        return
    waiting = bulk.targets.filter(change=None, wave__gt=0).order_by("wave", "pk")
    if _may_go_on(bulk) and (first := waiting.first()):
        with closing(source_of(cluster)) as source, suppress(WrongState):
            results = Results(cluster)
            for target in list(waiting.filter(wave=first.wave)):
                lease.renew()
                if objection := _objection(bulk):
                    _finish(bulk, State.HALTED, f"Halted before {target.node}. {objection} Start it again to finish.")
                    return
                _attempt(results, source, bulk, target)
                if stopping.is_set() or not _may_go_on(bulk):
                    break
    if not _may_go_on(bulk):
        pause = _WHILE_IN_DOUBT
    elif waiting.exists():
        pause = timedelta(seconds=bulk.pause_seconds)
    else:
        passed_over = Change.objects.filter(target__bulk=bulk, outcome=Outcome.CONFLICT).count()
        detail = f"Left alone, because someone else had changed them since: {passed_over} of the nodes."
        _finish(bulk, *((State.PARTIAL, detail) if passed_over else (State.DONE, "")))
        return
    if BulkEdit.objects.filter(pk=bulk.pk, state=State.RUNNING).exists():
        request(RUN, bulk.pk, at=timezone.now() + pause)


def _objection(bulk: BulkEdit) -> str:
    """Why its starter could not start it now, if they could not."""
    fresh = BulkEdit.objects.select_related("user", "token__owner").get(pk=bulk.pk)
    if (starter := fresh.token or fresh.user) is None:
        return f"Its starter, {bulk.actor}, has been revoked or deleted."
    if fresh.token and fresh.token.expired:
        return f"Its starter, {bulk.actor}, has expired."
    recheck_unattended(fresh.token.owner if fresh.token else fresh.user)
    if not access_of(starter).allows(Role.EDITOR, bulk.cluster):
        return f"Its starter, {bulk.actor}, may no longer edit {bulk.cluster}."
    return ""


def _may_go_on(bulk: BulkEdit) -> bool:
    """Halts on a failure, and waits on a patch in doubt. An undo passes over conflicts, which would never go away."""
    harmless = [Outcome.APPLIED, *([Outcome.CONFLICT] if bulk.undoes_id else [])]
    trouble = Change.objects.filter(target__bulk=bulk).exclude(outcome__in=harmless).first()
    if trouble and trouble.outcome != Outcome.PENDING:
        _finish(bulk, State.HALTED, f"Halted at {trouble.node}. {trouble.detail}")
    return trouble is None


def _attempt(results: Results, source: Source, bulk: BulkEdit, target: Target) -> None:
    edit = NodeEdit(target.node, target.after, versions_of(target.before), confirmed=target.confirmed)
    entry = audit.Entry(results.cluster, target.node, bulk.actor, bulk.reason, target.undoes, target)
    try:
        write(results, source, edit, entry)
    except (Refused, Unconfirmed, Missing, NotReady) as error:
        # These stop a single edit before it reaches the log. Here the log is the only place to say so.
        entry.open(target.before, target.after)
        entry.failed(NotWritten(f"This has arisen since the preview. {error}"))
    except EditError as error:
        if error.change is None:
            raise


def _finish(bulk: BulkEdit, state: BulkEdit.State, detail: str) -> bool:
    running = BulkEdit.objects.filter(pk=bulk.pk, state=State.RUNNING)
    return bool(running.update(state=state, detail=detail, finished_at=timezone.now()))
