"""`koordweb token`. Whoever can run it can read the database, so it asks for no sign-in."""

from datetime import datetime

from koordweb.accounts.access import access_of
from koordweb.accounts.credentials import TokenRefused, create_token
from koordweb.accounts.models import Role, Token
from koordweb.accounts.namespaces import namespaces_in
from koordweb.cli.django_setup import database
from koordweb.cli.errors import CommandError
from koordweb.inventory.models import Cluster

_COLUMNS = ("ID", "NAME", "ROLE", "CLUSTER", "OWNER", "CREATED", "EXPIRES", "STATE")


def run_create(name: str, role: str, cluster: str, days: int | None, namespace: tuple[str, ...] = ()) -> None:
    if not all(map(str.strip, namespace)):
        # An unset shell variable must not grant every namespace.
        raise CommandError("--namespace is empty. Give a name, or leave the option out for every namespace.")
    with database():
        known = list(Cluster.objects.order_by("name").values_list("name", flat=True))
        if cluster and cluster not in known:
            advice = f"The clusters are: {', '.join(known)}." if known else "Run `koordweb serve` or `setup` first."
            raise CommandError(f"There is no cluster named {cluster}. {advice}")
        try:
            print(create_token(name, Role(role), cluster, days, namespaces=namespaces_in(" ".join(namespace))))
        except (TokenRefused, ValueError) as refusal:
            raise CommandError(refusal) from refusal


def run_list() -> None:
    rows: list[tuple[str, ...]] = [_COLUMNS]
    with database():
        for token in Token.objects.select_related("owner__identity").order_by("pk"):
            state = "expired" if token.expired else "active" if access_of(token).held else "suspended"
            scope, owner = token.cluster or "(all)", token.owner.username if token.owner else "-"
            times = _time(token.created_at), _time(token.expires_at)
            role = f"{token.role}:{','.join(token.namespaces)}" if token.namespaces else token.role
            rows.append((str(token.pk), token.name, role, scope, owner, *times, state))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def run_revoke(token: str) -> None:
    with database():
        tokens = list(Token.objects.order_by("pk"))
        found = [t for t in tokens if str(t.pk) == token] or [t for t in tokens if t.name == token]
        if not found:
            # What was given is not repeated, in case it is the secret itself.
            raise CommandError("No token has that id or name. See `koordweb token list`.")
        if len(found) > 1:
            ids = ", ".join(str(t.pk) for t in found)
            raise CommandError(f"{len(found)} tokens have that name. Revoke one by its id: {ids}.")
        Token.objects.filter(pk=found[0].pk).delete()
        print(f"Revoked token {found[0].pk}, {found[0].name}.")


def _time(time: datetime | None) -> str:
    return f"{time:%Y-%m-%dT%H:%MZ}" if time else "never"
