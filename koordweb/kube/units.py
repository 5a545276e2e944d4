"""Amounts as operators write them, and text that is safe to show them."""

from collections.abc import Mapping
from datetime import timedelta

from koordweb.kube import keys
from koordweb.language import gettext, gettext_noop, pgettext

_MILLICORES = (keys.CPU, keys.BATCH_CPU, keys.MID_CPU)
WHOLE_CARDS = ("nvidia.com/gpu", "amd.com/gpu", "dcu.com/gpu")
_CARDS = "gpu devices"
"""What DeviceShare is short of."""
_PER_CARD = dict.fromkeys((*WHOLE_CARDS, _CARDS), 1)
_PER_CARD |= dict.fromkeys((keys.GPU, keys.GPU_CORE, keys.GPU_MEMORY_RATIO), 100)
_RECLAIMED = {
    keys.BATCH_CPU: gettext_noop("batch CPU"),
    keys.BATCH_MEMORY: gettext_noop("batch memory"),
    keys.MID_CPU: gettext_noop("mid CPU"),
    keys.MID_MEMORY: gettext_noop("mid memory"),
}
_BYTE_UNITS = ("B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB")


def counts_bytes(resource: str) -> bool:
    return resource.endswith(("memory", "storage")) or resource.startswith("hugepages-")


def counts_gpus(resource: str) -> bool:
    return resource in _PER_CARD


def gpu_percent(resource: str, amount: int) -> int:
    return amount * 100 // _PER_CARD[resource]


def cards_once(amounts: Mapping[str, int]) -> dict[str, int]:
    """With one entry for the GPUs, where several names stand for the same cards. The largest share is what is held."""
    cards = [name for name in amounts if counts_gpus(name)]
    if not cards:
        return dict(amounts)
    kept = max(cards, key=lambda name: gpu_percent(name, amounts[name]))
    # Memory in bytes says more only where no other name covers it.
    implied = {*cards, keys.GPU_SHARED, *([keys.GPU_MEMORY] if cards != [keys.GPU_CORE] else [])}
    return {name: amount for name, amount in amounts.items() if name == kept or name not in implied}


def plain_name(resource: str) -> str:
    """As a sentence calls it."""
    if resource == keys.GPU_MEMORY:
        return pgettext("resource", "GPU memory")
    if resource.removesuffix("s") == "pinnable CPU":
        return gettext("pinnable CPUs") if resource.endswith("s") else gettext("pinnable CPU")
    return "GPU" if counts_gpus(resource) else reclaimed_name(resource)


def reclaimed_name(resource: str) -> str:
    """As a sentence calls a batch or mid resource. Any other keeps its name."""
    return gettext(_RECLAIMED[resource]) if resource in _RECLAIMED else resource


def _trimmed(value: float, places: int) -> str:
    return f"{value:,.{places}f}".rstrip("0").rstrip(".")


def humanize(resource: str, amount: int) -> str:
    """`7.1 cores`, `33.6 GiB`, `0.5 GPU` or a plain count. Cores are exact to the millicore."""
    if resource in _MILLICORES:
        form = gettext("{number} core") if abs(amount) == 1000 else gettext("{number} cores")
        return form.format(number=_trimmed(amount / 1000, 3))
    if counts_gpus(resource):
        percent = gpu_percent(resource, amount)
        form = gettext("{number} GPU") if 0 < abs(percent) <= 100 else gettext("{number} GPUs")
        return form.format(number=_trimmed(percent / 100, 2))
    if counts_bytes(resource):
        power = min(max(abs(amount).bit_length() - 1, 0) // 10, len(_BYTE_UNITS) - 1)
        return f"{_trimmed(amount / 1024**power, 1)} {_BYTE_UNITS[power]}"
    return f"{amount:,}"


def unit_of(resource: str) -> str:
    """Empty for a plain count."""
    if _PER_CARD.get(resource) == 100:
        return gettext_noop("percent of a card")
    if resource in _MILLICORES:
        return gettext_noop("millicores")
    return gettext_noop("bytes") if counts_bytes(resource) else ""


def spell_out(resource: str, amount: int) -> str:
    """The exact figure, with its unit."""
    return f"{amount:,} {gettext(unit)}" if (unit := unit_of(resource)) else f"{amount:,}"


def humanize_span(span: timedelta) -> str:
    seconds = max(0, int(span.total_seconds()))
    for length, unit in ((86400, pgettext("span", "d")), (3600, pgettext("span", "h")), (60, pgettext("span", "min"))):
        if seconds >= 2 * length:
            return f"{seconds // length} {unit}"
    return f"{seconds} " + pgettext("span", "s")


def printable(text: str) -> str:
    """Names and messages come from the cluster, so a control character in them must not reach a terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
