"""The OpenID Connect provider, as the environment describes it. The settings import this, so it uses no models."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Annotated, Literal
from urllib.parse import urlsplit

import msgspec
from django.core.exceptions import ImproperlyConfigured

from koordweb import environment
from koordweb.accounts import namespaces

_PREFIX = "KOORDWEB_OIDC_"
_REQUIRED = ("ISSUER", "CLIENT_ID", "CLIENT_SECRET", "ROLES")
_ALGORITHMS = ("RS256", "RS384", "RS512", "ES256", "ES384", "ES512")
_RoleName = Literal["viewer", "editor", "admin"]
# An empty name stands for every cluster, which an unset shell variable must not grant by accident.
_ClusterName = Annotated[str, msgspec.Meta(min_length=1)]
_Namespace = Annotated[str, msgspec.Meta(pattern=namespaces.NAME)]
_Role = _RoleName | Annotated[list[_Namespace], msgspec.Meta(min_length=1, max_length=namespaces.MOST)]
"""A list stands for a viewer of those namespaces."""
_Mapping = dict[str, _Role | dict[_ClusterName, _Role]]


@dataclass(frozen=True)
class Provider:
    name: str
    issuer: str
    client_id: str
    client_secret: str = field(repr=False)
    scopes: str
    algorithm: str
    groups_claim: str
    roles: _Mapping
    """By group: a role in every cluster, or roles by cluster."""
    trust: timedelta
    """How long groups still count after the provider last gave them."""

    def roles_of(self, groups: Iterable[str]) -> list[tuple[str, str, list[str]]]:
        """Each is a cluster, a role and its namespaces. Empty stands for all clusters, or all namespaces."""
        mapped = (self.roles[group] for group in groups if group in self.roles)
        pairs = (pair for roles in mapped for pair in (roles.items() if isinstance(roles, dict) else [("", roles)]))
        return [(cluster, "viewer", own) if isinstance(own, list) else (cluster, own, []) for cluster, own in pairs]


def is_protected(url: str) -> bool:
    """Whether secrets may be sent there."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return False
    loopback = parts.hostname in ("localhost", "127.0.0.1", "::1")
    return bool(parts.hostname) and (parts.scheme == "https" or (parts.scheme == "http" and loopback))


def configured_provider() -> Provider | None:
    missing = [_PREFIX + name for name in _REQUIRED if not _read(name)]
    if len(missing) == len(_REQUIRED):
        return None
    if missing:
        raise ImproperlyConfigured(f"OpenID Connect is only partly configured. Set {', '.join(missing)} too.")
    issuer, algorithm, scopes = _read("ISSUER"), _read("ALGORITHM", "RS256"), _read("SCOPES", "openid profile email")
    if not is_protected(issuer):
        raise ImproperlyConfigured(f"{_PREFIX}ISSUER must be an https:// address, or an http:// one on loopback.")
    if algorithm not in _ALGORITHMS:
        raise ImproperlyConfigured(f"{_PREFIX}ALGORITHM must be one of {', '.join(_ALGORITHMS)}.")
    if "openid" not in scopes.split():
        raise ImproperlyConfigured(f"{_PREFIX}SCOPES must be separated by spaces, and include openid.")
    return Provider(
        name=_read("NAME", urlsplit(issuer).hostname or issuer),
        issuer=issuer,
        client_id=_read("CLIENT_ID"),
        client_secret=_read("CLIENT_SECRET"),
        scopes=scopes,
        algorithm=algorithm,
        groups_claim=_read("GROUPS_CLAIM", "groups"),
        roles=_mapping(_read("ROLES")),
        trust=timedelta(days=environment.whole_number(f"{_PREFIX}TRUST_DAYS", 7, lowest=1, highest=3650)),
    )


def _read(name: str, default: str = "") -> str:
    return environment.text(_PREFIX + name, default)


def _mapping(text: str) -> _Mapping:
    try:
        mapping: _Mapping = msgspec.json.decode(text, type=_Mapping)
    except msgspec.DecodeError as error:
        example = '{"sre": "admin", "shop": {"prod": ["shop", "shop-jobs"], "staging": "editor"}}'
        raise ImproperlyConfigured(f"{_PREFIX}ROLES cannot be used ({error}). Write JSON such as {example}.") from error
    return mapping
