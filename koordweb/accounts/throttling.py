"""Who is guessing passwords, for django-axes."""

from ipaddress import IPv6Address, ip_address, ip_network

from django.conf import settings
from django.http import HttpRequest


def client_address(request: HttpRequest) -> str | None:
    """Each trusted proxy appends the address that it saw. Whatever stands before those is the client's own claim."""
    hops = request.headers.get("X-Forwarded-For", "").split(",")
    forwarded = hops[-settings.PROXIES] if 0 < settings.PROXIES <= len(hops) else ""
    return _canonical(forwarded.strip()) or _canonical(request.META.get("REMOTE_ADDR", ""))


def describe_client(username: str | None, address: str | None, *rest: object) -> str:
    """For the log. It leaves out the name, where people sometimes type their password."""
    return address or "an unknown address"


def _canonical(text: str) -> str | None:
    # Some load balancers add the port.
    host = text[1:].partition("]")[0] if text.startswith("[") else text.split(":")[0] if text.count(":") == 1 else text
    try:
        address = ip_address(host)
    except ValueError:
        return None
    if isinstance(address, IPv6Address):
        # One subscriber has a whole /64 to pick addresses from.
        return str(address.ipv4_mapped or ip_network((address.packed, 64), strict=False).network_address)
    return str(address)
