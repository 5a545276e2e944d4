"""What a signed-in user, or the bearer of a token, may do."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field

from django.contrib.auth.models import AnonymousUser, User

from koordweb.accounts.models import Grant, Role, Token, role_in_words
from koordweb.language import gettext

EVERY_CLUSTER = ""
_Held = tuple[str, str, Collection[str]]
"""A cluster, a role, and the namespaces to which that is limited, if any."""


@dataclass(frozen=True)
class Access:
    actor: str
    roles: dict[str, Role]
    """By cluster name, the roles that cover all its namespaces."""
    namespaces: dict[str, frozenset[str]] = field(default_factory=dict)
    """By cluster name, the namespaces of a limited viewer. Code that reads only `roles` gives them nothing."""

    is_authenticated = True

    def allows(self, role: Role, cluster: str = EVERY_CLUSTER) -> bool:
        held = (self.roles[scope] for scope in (EVERY_CLUSTER, cluster) if scope in self.roles)
        return any(granted.rank >= Role(role).rank for granted in held)

    def limited_to(self, cluster: str) -> frozenset[str]:
        """Empty for someone who sees all of the cluster, or nothing of it."""
        if self.allows(Role.VIEWER, cluster):
            return frozenset()
        return frozenset(name for scope in (EVERY_CLUSTER, cluster) for name in self.namespaces.get(scope, ()))

    @property
    def held(self) -> list[_Held]:
        limited = [(cluster, Role.VIEWER, names) for cluster, names in sorted(self.namespaces.items())]
        return [*((cluster, role, ()) for cluster, role in sorted(self.roles.items())), *limited]

    @property
    def in_words(self) -> str:
        return gettext(", ").join(role_in_words(*own) for own in self.held) or gettext("none")


def access_of(who: User | AnonymousUser | Token | Access) -> Access:
    if isinstance(who, Access):
        return who
    if isinstance(who, Token):
        if who.owner is None:
            return _combined(f"token {who.name}", [(who.cluster, who.role, who.namespaces)])
        return _combined(f"token {who.name} of {who.owner.username}", _shared(who, access_of(who.owner)))
    if isinstance(who, AnonymousUser) or not who.is_active:
        return Access("nobody", {})
    if hasattr(who, "identity"):
        return _combined(who.username, who.identity.roles)
    if who.is_superuser:
        return Access(who.username, {EVERY_CLUSTER: Role.ADMIN})
    return _combined(who.username, Grant.objects.filter(user=who).values_list("cluster", "role", "namespaces"))


def _shared(token: Token, owner: Access) -> Iterator[_Held]:
    """The token, cut down to what its owner may do now, not what they might when they made it."""
    for cluster, role, names in owner.held:
        if token.cluster != cluster and EVERY_CLUSTER not in (token.cluster, cluster):
            continue
        common = set(names or token.namespaces) & set(token.namespaces or names)
        if common or not (names or token.namespaces):
            yield token.cluster or cluster, min(Role(role), Role(token.role), key=lambda own: own.rank), common


def _combined(actor: str, held: Iterable[_Held]) -> Access:
    """The highest role in each cluster. One that is limited to namespaces is a viewer's, whatever it is called."""
    access = Access(actor, {})
    for cluster, role, names in sorted(held, key=lambda own: Role(own[1]).rank):
        if names:
            access.namespaces[cluster] = access.namespaces.get(cluster, frozenset()).union(names)
        else:
            access.roles[cluster] = Role(role)
    return access
