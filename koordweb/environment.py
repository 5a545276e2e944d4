"""Reading settings from the environment. A wrong one raises a sentence that never repeats a secret."""

import os
import re
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import SplitResult, parse_qsl, urlencode, urlsplit

import environ
from django.core.exceptions import ImproperlyConfigured
from django.http.request import split_domain_port
from platformdirs import user_data_path

from koordweb.switches import truth

_OIDC = ("ISSUER", "CLIENT_ID", "CLIENT_SECRET", "ROLES", "GROUPS_CLAIM", "SCOPES", "ALGORITHM", "NAME", "TRUST_DAYS")
VARIABLES = (
    "KOORDWEB_DATA_DIR",
    "DATABASE_URL",
    "REDIS_URL",
    "KOORDWEB_SECRET_KEY",
    "KOORDWEB_URL",
    "KOORDWEB_ALLOWED_HOSTS",
    "KOORDWEB_PROXIES",
    "KOORDWEB_HSTS_SECONDS",
    "KOORDWEB_API_REQUESTS_PER_MINUTE",
    "KOORDWEB_PRINT_LINK",
    *(f"KOORDWEB_OIDC_{name}" for name in _OIDC),
)
"""With those of `cli.options`, which stand for options, these are all that koordweb reads."""
_ENCODE = "Percent-encode any / ? # or @ in the password."
_PATIENCE = {
    "connect_timeout": 5,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 30_000,
}
"""With PostgreSQL, so that a server that stops answering is an error and not a hung thread."""


def text(variable: str, default: str = "") -> str:
    if variable not in VARIABLES:
        raise LookupError(f"Add {variable} to VARIABLES, and to the table in docs/running.md.")
    # A Secret made from a file often ends in a newline.
    return os.environ.get(variable, "").strip() or default


def whole_number(variable: str, default: int, lowest: int = 0, highest: int = 10**9) -> int:
    given = text(variable, str(default))
    if not given.isdecimal() or len(given) > 20 or not lowest <= int(given) <= highest:
        raise ImproperlyConfigured(f"{variable} must be a whole number from {lowest} to {highest}, not {given!r}.")
    return int(given)


def switch(variable: str, default: bool) -> bool:
    try:
        return truth(text(variable, str(default)))
    except ValueError as error:
        raise ImproperlyConfigured(f"{variable}: {error}.") from None


def public_url() -> SplitResult:
    given = text("KOORDWEB_URL").rstrip("/")
    parts = _address(given, ("http", "https"))
    if given and not (parts and split_domain_port(parts.netloc)[0] and not re.search(r"[?#\s]", given)):
        raise ImproperlyConfigured("KOORDWEB_URL must be an address such as https://koordweb.example.com.")
    return parts or urlsplit("")


def host_names() -> list[str]:
    names = [name.strip() for name in text("KOORDWEB_ALLOWED_HOSTS").split(",") if name.strip()]
    for name in names:
        if name != "*" and split_domain_port(name) != (name.lower().removesuffix("."), ""):
            raise ImproperlyConfigured(f"KOORDWEB_ALLOWED_HOSTS takes names without a scheme or port, not {name!r}.")
    return names


def database(folder: Path) -> dict[str, Any]:
    url = text("DATABASE_URL")
    engine = environ.Env.DB_SCHEMES.get(url.partition("://")[0] if url else "sqlite", "")
    if engine.endswith("sqlite3"):
        # A checkpoint waits for the disk, and by default a busy pass would make several a second.
        settings = ("journal_mode=WAL", "synchronous=NORMAL", "journal_size_limit=67108864", "wal_autocheckpoint=10000")
        pragmas = "; ".join(f"PRAGMA {setting}" for setting in settings)
        return {
            "ENGINE": engine,
            "NAME": environ.Env.db_url_config(url)["NAME"] if url else private_file(folder / "koordweb.sqlite3"),
            "OPTIONS": {"timeout": 20, "transaction_mode": "IMMEDIATE", "init_command": pragmas},
        }
    if not engine.endswith("postgresql"):
        raise ImproperlyConfigured("DATABASE_URL must begin with postgres://, or be unset for SQLite.")
    malformed = ImproperlyConfigured(f"DATABASE_URL must be like postgres://user:password@host:5432/name. {_ENCODE}")
    try:
        parts, config = urlsplit(url), dict(environ.Env.db_url_config(url))
    except ValueError:
        raise malformed from None
    if "@" in parts.path + parts.fragment or not (config.get("NAME") or "service" in config.get("OPTIONS", {})):
        raise malformed
    return config | {"OPTIONS": _PATIENCE | config.get("OPTIONS", {})}


def redis_url() -> str:
    url = text("REDIS_URL")
    parts = _address(url, ("redis", "rediss"))
    if url and not (parts and re.fullmatch(r"/?\d*", parts.path) and "@" not in parts.query + parts.fragment):
        raise ImproperlyConfigured(f"REDIS_URL must be like redis://:password@host:6379/0, or rediss://. {_ENCODE}")
    if parts and parts.scheme == "rediss":
        # In the URL, so that no connection can be made without them. Left to itself, kombu checks nothing.
        checks = {"ssl_cert_reqs": "required", "ssl_check_hostname": "true"}
        return parts._replace(query=urlencode(checks | dict(parse_qsl(parts.query)))).geturl()
    return url


def data_folder() -> Path:
    folder = Path(text("KOORDWEB_DATA_DIR") or user_data_path("koordweb", appauthor=False))
    folder = Path(os.path.expanduser(folder)).absolute()  # noqa: PTH111  Path's own fails for an unknown user.
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def private_file(path: Path) -> Path:
    """Creates the file, readable by its owner alone, unless it is there."""
    # Opening an existing SQLite file, even to touch it, would drop this process's locks on it.
    if not path.exists():
        path.touch(mode=0o600)
    return path


@contextmanager
def draft_in(folder: Path) -> Iterator[Path]:
    """A private file, to be renamed once it is whole, so that no failure leaves half of one."""
    with tempfile.TemporaryDirectory(dir=folder, prefix=".koordweb-") as drafts:
        yield private_file(Path(drafts, "draft"))


def secret_key(folder: Path) -> str:
    if given := text("KOORDWEB_SECRET_KEY"):
        return given
    path = folder / "secret-key"
    if not path.exists():
        with draft_in(folder) as draft:
            draft.write_text(secrets.token_urlsafe(50), encoding="ascii")
            try:
                # Of several processes that start together, only one can link its key into place.
                os.link(draft, path)
            except OSError:
                # FAT and some network volumes have no links.
                if not path.exists():
                    draft.replace(path)
    if key := path.read_text(encoding="utf-8", errors="replace").strip():
        return key
    raise ImproperlyConfigured(f"{path} is empty. Delete it, and koordweb will make a new key.")


def _address(url: str, schemes: tuple[str, ...]) -> SplitResult | None:
    try:
        parts = urlsplit(url)
        return parts if parts.scheme in schemes and parts.hostname and parts.port != 0 else None
    except ValueError:
        return None
