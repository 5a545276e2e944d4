"""What a signed-in user, or the bearer of a token, may do."""

from collections.abc import Iterable
from dataclasses import dataclass

from django.contrib.auth.models import AnonymousUser, User

from koordweb.accounts.models import Grant, Role, Token

EVERY_CLUSTER = ""


@dataclass(frozen=True)
class Access:
    actor: str
    roles: dict[str, Role]
    """By cluster name."""

    is_authenticated = True

    def allows(self, role: Role, cluster: str = EVERY_CLUSTER) -> bool:
        held = (self.roles[scope] for scope in (EVERY_CLUSTER, cluster) if scope in self.roles)
        return any(granted.rank >= Role(role).rank for granted in held)

    @property
    def in_words(self) -> str:
        return ", ".join(f"{role} of {name or 'every cluster'}" for name, role in sorted(self.roles.items())) or "none"


def access_of(who: User | AnonymousUser | Token | Access) -> Access:
    if isinstance(who, Access):
        return who
    if isinstance(who, Token):
        return _of_token(who)
    if isinstance(who, AnonymousUser) or not who.is_active:
        return Access("nobody", {})
    if hasattr(who, "identity"):
        return Access(who.username, _highest(who.identity.roles))
    if who.is_superuser:
        return Access(who.username, {EVERY_CLUSTER: Role.ADMIN})
    return Access(who.username, _highest(Grant.objects.filter(user=who).values_list("cluster", "role")))


def _of_token(token: Token) -> Access:
    """Cut down to what its owner may do now, not what they might when they made it."""
    role = Role(token.role)
    if token.owner is None:
        return Access(f"token {token.name}", {token.cluster: role})
    shared = (
        (token.cluster or cluster, held if held.rank < role.rank else role)
        for cluster, held in access_of(token.owner).roles.items()
        if token.cluster == cluster or EVERY_CLUSTER in (token.cluster, cluster)
    )
    return Access(f"token {token.name} of {token.owner.username}", _highest(shared))


def _highest(grants: Iterable[tuple[str, str]]) -> dict[str, Role]:
    return {cluster: Role(role) for cluster, role in sorted(grants, key=lambda grant: Role(grant[1]).rank)}
