"""`koordweb login-link`, and the address that its links lead to."""

from contextlib import suppress

from django.conf import settings
from django.urls import reverse

from koordweb.accounts.credentials import administrator, create_link
from koordweb.cli.django_setup import database

_ADDRESS_FILE = "address"


def login_link(url: str | None) -> None:
    with database():
        print(new_link(url or console_url()))


def remember_address(url: str) -> None:
    (settings.DATA_DIR / _ADDRESS_FILE).write_text(url)


def console_url() -> str:
    with suppress(OSError):
        return settings.PUBLIC_URL or (settings.DATA_DIR / _ADDRESS_FILE).read_text().strip()
    return "http://127.0.0.1:8000"


def new_link(url: str) -> str:
    return url.rstrip("/").removesuffix(settings.URL_PREFIX) + reverse(
        "sign-in-link", args=[create_link(administrator())]
    )


def sign_in_advice() -> str:
    """A link until the administrator has used one. After that none is printed unasked, since logs get shared."""
    if settings.PRINT_LINK and administrator().last_login is None:
        return f"Sign in with this link, which works once: {new_link(console_url())}"
    return "For a new sign-in link, run `koordweb login-link`."
