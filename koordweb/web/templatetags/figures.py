"""Amounts, times and links, as pages write them."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any
from urllib.parse import urlencode

from django import template
from django.urls import NoReverseMatch, reverse
from django.utils import timezone
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from koordweb.analysis.results import Results
from koordweb.analysis.summaries import PendingGroup
from koordweb.analysis.teams.routes import SCOPED
from koordweb.engine.explain.explanations import Explanation
from koordweb.engine.ledger.colocation.strategy import BY_DEFAULT, Setting
from koordweb.engine.reports.gpu_room import Job
from koordweb.kube import classes, cpulist, keys, units
from koordweb.kube.messages import Message, Reference
from koordweb.language import gettext as _
from koordweb.language import gettext_noop

register = template.Library()


_TITLES = {
    keys.CPU: "CPU",
    keys.MEMORY: gettext_noop("Memory"),
    keys.PODS: gettext_noop("Pod slots"),
    keys.EPHEMERAL_STORAGE: gettext_noop("Ephemeral storage"),
    keys.BATCH_CPU: "Batch CPU",
    keys.BATCH_MEMORY: gettext_noop("Batch memory"),
    keys.MID_CPU: "Mid CPU",
    keys.MID_MEMORY: gettext_noop("Mid memory"),
    "nvidia.com/gpu": gettext_noop("NVIDIA GPUs"),
    "amd.com/gpu": gettext_noop("AMD GPUs"),
    keys.GPU: gettext_noop("GPUs"),
    "gpu devices": gettext_noop("Cards"),
    keys.GPU_CORE: gettext_noop("GPU compute"),
    keys.GPU_MEMORY_RATIO: gettext_noop("GPU memory share"),
    keys.GPU_MEMORY: gettext_noop("GPU memory"),
}
_ABSENCES = {
    "plugin-off": gettext_noop("switched off"),
    "no-metric": gettext_noop("no metric"),
    "stale": gettext_noop("stale metric"),
    "no-prediction": gettext_noop("absent"),
}
_HOLDERS = {
    "kubelet": ("K", gettext_noop("reserved by kubelet")),
    "reservation": ("N", gettext_noop("reserved for the host")),
    "system-qos": ("S", gettext_noop("System QoS, exclusive")),
    "system-qos-shared": ("s", gettext_noop("System QoS, not exclusive")),
    "kubelet-pod": ("P", gettext_noop("pinned by kubelet")),
    "pod": ("P", gettext_noop("pinned to a pod")),
    "hold": ("R", gettext_noop("held by a Reservation")),
}
_LISTS = {"ElasticQuota": "quotas", "PodGroup": "gangs", "Gang": "gangs"}
_PAGES = {"Namespace": "namespace", "Node": "node", "Pod": "pod", "Reservation": "reservation"}


def _unknown() -> SafeString:
    return format_html('<span class="unknown">{}</span>', _("unknown"))


@register.filter
def amount(value: float | None, resource: str) -> SafeString:
    """The exact figure shows on hover."""
    if not isinstance(value, int | float):
        return _unknown()
    value = round(value)
    # A millicore matters in a small amount, and is noise in a large one.
    places = -2 if abs(value) >= 10_000 else -1 if abs(value) >= 1000 else 0
    shown = round(value, places) if resource.endswith("cpu") else value
    written = units.humanize(resource, shown).replace("-", "−")
    markup = '<data value="{}" title="{}">{}</data>' if value else '<data value="{}" title="{}" class="muted">{}</data>'
    return format_html(markup, value, units.spell_out(resource, value), written)


@register.filter
def amounts(values: Mapping[str, int] | None) -> SafeString:
    if values is None:
        return _unknown()
    parts = ((amount(value, name), _suffix(name)) for name, value in units.cards_once(values).items())
    return format_html_join(_(", "), "{}{}", parts) or SafeString(_("nothing"))


def _suffix(resource: str) -> str:
    is_plain = resource in (keys.CPU, keys.MEMORY) or units.counts_gpus(resource)
    return "" if is_plain else f" {units.plain_name(resource).split('/')[-1]}"


@register.filter
def gpus(cards: float | None) -> SafeString:
    return amount(100 * cards if isinstance(cards, int | float) else None, keys.GPU)


@register.filter
def powers_of_two(jobs: list[Job]) -> list[Job]:
    """The sizes that jobs come in."""
    return [job for job in jobs if job.gpus_each.bit_count() == 1]


@register.filter
def count(value: int | None) -> SafeString:
    return amount(value, "")


@register.filter
def title_of(resource: str) -> str:
    return _(_TITLES[resource]) if resource in _TITLES else resource


@register.filter
def absence(state: str) -> str:
    return _(_ABSENCES.get(state, state))


@register.filter
def holder_mark(kind: str) -> str:
    return _HOLDERS[kind][0]


@register.filter
def holder_title(kind: str) -> str:
    return _(_HOLDERS[kind][1])


@register.filter
def get(mapping: Mapping[str, Any] | None, key: str) -> Any:
    return mapping.get(key) if mapping else None


@register.filter
def cpu_count(cpus: str) -> int:
    return len(cpulist.parse_or_empty(cpus))


@register.filter
def since(time: datetime | None, now: datetime | None = None) -> SafeString:
    return _time(time, units.humanize_span((now or timezone.now()) - time)) if time else _unknown()


@register.filter
def relative(time: datetime, now: datetime | None = None) -> SafeString:
    span = time - (now or timezone.now())
    text = _("in {span}") if span.total_seconds() > 0 else _("{span} ago")
    return _time(time, text.format(span=units.humanize_span(abs(span))))


def _time(time: datetime, text: str) -> SafeString:
    return format_html('<time datetime="{0}" title="{0}">{1}</time>', time.isoformat(timespec="seconds"), text)


@register.filter
def waited(wait: Any) -> SafeString | str:
    return units.humanize_span(wait.ended_at - wait.created_at) if wait.created_at else _unknown()


@register.filter
def namespace_in(key: str) -> str:
    return key.partition("/")[0]


@register.filter
def name_in(key: str) -> str:
    return key.partition("/")[2]


@register.filter
def class_names(by_class: Mapping[str, Any] | None) -> list[str]:
    """koord-free is rare, and gets a column only where it is in use."""
    return [name for name in classes.PRIORITY_BANDS.values() if name != classes.FREE or name in (by_class or ())]


@register.filter
def reclaim_origin(settings: Mapping[str, Setting], resource: str) -> Message:
    name = f"{resource.rpartition('-')[2]}ReclaimThresholdPercent"
    code = "ledger.setting-by-default" if settings[name].origin == BY_DEFAULT else "ledger.setting-from"
    return Message(code, name=name, value=str(settings[name].value), origin=settings[name].origin)


@register.filter
def excluding_all(explanation: Explanation) -> list[Message]:
    return [cause.reason for cause in explanation.causes if cause.nodes == explanation.total_nodes]


@register.filter
def members_query(group: PendingGroup, by: str) -> str:
    """The pending list's filters that give a group's members."""
    query = {"by": "pod", "verdict": group.verdict, "cause": group.cause, "namespace": group.namespace}
    if by == "cause":
        query["by"] = "workload"
    elif by == "gang" or group.key.startswith("Gang "):
        query["gang"] = group.key.removeprefix("Gang ")
    elif group.key == f"{group.example.kind} {group.example.name}":
        query["name"] = group.example.name
    else:
        query["workload"] = group.key
    return urlencode({name: value for name, value in query.items() if value})


def address(cluster: str, kind: str, name: str, namespace: str = "") -> str:
    """Empty for an object that has no page."""
    try:
        if kind in _LISTS:
            named = f"{namespace}/{name}" if namespace and kind != "ElasticQuota" else name
            return reverse(_LISTS[kind], args=[cluster], query={"name": named})
        return reverse(_PAGES[kind], args=[cluster, *filter(None, [namespace]), name])
    except (KeyError, NoReverseMatch):
        return ""


def is_plain(context: template.Context, kind: str, name: str, namespace: str) -> bool:
    """Whether an object gets no link, because it is only in a what-if or its page is closed to this viewer."""
    if (kind, name) in (context.get("imagined") or ()):
        return True
    scope, page = getattr(context.get("results"), "scope", None), (_LISTS | _PAGES).get(kind)
    own = Reference(kind, name, namespace or name.partition("/")[0])
    return bool(scope and (not kind or (page and not (page in SCOPED and scope.sees(own)))))


@register.filter
def is_open(page: str, results: Results) -> bool:
    return results.scope is None or page in SCOPED


@register.simple_tag(takes_context=True)
def link(context: template.Context, kind: str, name: str, namespace: str = "", short: bool = False) -> SafeString:
    """An object's name, linked where it has a page."""
    text = f"{namespace}/{name}" if namespace and not short else name
    if is_plain(context, kind, name, namespace):
        return format_html("{}", text)
    url = address(context["cluster"].name, kind, name, namespace)
    return format_html('<a href="{}">{}</a>', url, text) if url else format_html("{} {}", kind, text)
