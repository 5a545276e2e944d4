"""What a signed-in user, or the bearer of a token, may do."""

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
        ranks = list(Role)
        held = (self.roles[scope] for scope in (EVERY_CLUSTER, cluster) if scope in self.roles)
        return any(ranks.index(granted) >= ranks.index(role) for granted in held)


def access_of(who: User | AnonymousUser | Token | Access) -> Access:
    if isinstance(who, Access):
        return who
    if isinstance(who, Token):
        return Access(f"token {who.name}", {EVERY_CLUSTER: Role(who.role)})
    if isinstance(who, AnonymousUser) or not who.is_active:
        return Access("nobody", {})
    if who.is_superuser:
        return Access(who.username, {EVERY_CLUSTER: Role.ADMIN})
    grants = Grant.objects.filter(user=who).values_list("cluster", "role")
    return Access(who.username, {cluster: Role(role) for cluster, role in grants})
