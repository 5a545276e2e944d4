"""Amounts as operators write them, and text that is safe to show them."""

from datetime import timedelta

from koordweb.kube import keys

_MILLICORES = (keys.CPU, keys.BATCH_CPU, keys.MID_CPU)
_BYTE_UNITS = ("B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB")


def counts_bytes(resource: str) -> bool:
    return resource.endswith(("memory", "storage")) or resource.startswith("hugepages-")


def _trimmed(value: float, places: int) -> str:
    return f"{value:,.{places}f}".rstrip("0").rstrip(".")


def humanize(resource: str, amount: int) -> str:
    """`7.1 cores`, `33.6 GiB` or a plain count. Cores are exact to the millicore."""
    if resource in _MILLICORES:
        return f"{_trimmed(amount / 1000, 3)} {'core' if abs(amount) == 1000 else 'cores'}"
    if counts_bytes(resource):
        power = min(max(abs(amount).bit_length() - 1, 0) // 10, len(_BYTE_UNITS) - 1)
        return f"{_trimmed(amount / 1024**power, 1)} {_BYTE_UNITS[power]}"
    return f"{amount:,}"


def unit_of(resource: str) -> str:
    """Empty for a plain count."""
    return "millicores" if resource in _MILLICORES else "bytes" if counts_bytes(resource) else ""


def spell_out(resource: str, amount: int) -> str:
    """The exact figure, with its unit."""
    return f"{amount:,} {unit_of(resource)}".rstrip()


def humanize_span(span: timedelta) -> str:
    seconds = max(0, int(span.total_seconds()))
    for length, unit in ((86400, "d"), (3600, "h"), (60, "min")):
        if seconds >= 2 * length:
            return f"{seconds // length} {unit}"
    return f"{seconds} s"


def printable(text: str) -> str:
    """Names and messages come from the cluster, so a control character in them must not reach a terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
