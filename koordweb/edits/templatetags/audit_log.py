"""The audit log, for pages whose views know nothing of it."""

from django import template

from koordweb.edits.log import changes_of, reports_of
from koordweb.edits.reports import ChangeReport
from koordweb.inventory.models import Cluster

register = template.Library()


@register.simple_tag
def latest_change(cluster: Cluster, node: str) -> ChangeReport | None:
    latest = list(changes_of(cluster).filter(node=node)[:1])
    return reports_of(cluster, latest)[0] if latest else None
