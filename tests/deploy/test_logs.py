import logging
import subprocess
import sys

import pytest

from koordweb.logs import WithoutCredentials
from tests.support.console import environment

SECRET = "Zm9v-bar_" * 4 + "1234567"
_MISHAPS = """
import os, threading, warnings, django
os.environ["DJANGO_SETTINGS_MODULE"] = "koordweb.settings"
django.setup()
def fail():
    raise OSError(os.environ["SAID"])
warnings.warn(os.environ["SAID"])
thread = threading.Thread(target=fail)
thread.start()
thread.join()
fail()
"""


def logged(line):
    record = logging.makeLogRecord({"msg": "%s", "args": (line,), "exc_info": (OSError, OSError(line), None)})
    return WithoutCredentials().format(record)


@pytest.mark.parametrize(
    ("line", "shown"),
    [
        (f"Forbidden (CSRF cookie not set.): /under/sign-in/{SECRET}/", "/under/sign-in/***/"),
        (f"GET /sign-in/?next=%2Fsign-in%2F{SECRET}", "%2Fsign-in%2F***"),
        (f"no token kw_{SECRET} is known", "kw_*** is known"),
        (f"GET /oidc/callback/?code={SECRET}&state=1", "?code=***&state=1"),
        (f"cannot reach redis://:{SECRET}@cache:6379/0", "redis://:***@cache:6379/0"),
        (f"cannot reach postgres://me:a@{SECRET}@db/name", "postgres://me:***@db/name"),
        (f"host=db password='a {SECRET}' user=me", "password=*** user=me"),
        (f"Invalid header value b'Bearer {SECRET}/{SECRET}'", "b'Bearer ***'"),
        (f"grant_type=x&client_secret={SECRET}&scope=openid", "client_secret=***&scope"),
        (f'{{"access_token": "{SECRET}", "expires_in": 60}}', '"access_token": ***, "expires_in": 60'),
        (f"{{'user': {{'token': '{SECRET}'}}}}", "{'token': ***}"),
        (f"cannot verify eyJhbGciOiJSUzI1NiJ9.{SECRET}.{SECRET} today", "cannot verify *** today"),
        ("Internal Server Error: /sign-in/ at http://localhost:8000/", "/sign-in/ at http://localhost:8000/"),
        ("prod: password authentication failed", "prod: password authentication failed"),
    ],
)
def test_credentials_are_masked_in_messages_and_tracebacks(line, shown):
    assert logged(line).count(shown) == 2
    assert SECRET not in logged(line)


def test_text_from_outside_cannot_pass_for_a_record_or_reach_the_terminal():
    first, *rest = logged("pod a\n2026-01-01 ERROR koordweb: forged\r\x1b[2J").splitlines()

    assert first.endswith("pod a")
    assert all(line.startswith("  ") and line.isprintable() for line in rest)


def test_warnings_and_uncaught_errors_do_not_show_the_settings_secrets():
    env = environment(
        DATABASE_URL="postgres://me:database%2Fword@127.0.0.1/name",
        REDIS_URL="redis://:broker-word@127.0.0.1",
        KOORDWEB_SECRET_KEY="signing-word",
        SAID="with database/word, broker-word and signing-word",
    )

    log = subprocess.run([sys.executable, "-c", _MISHAPS], env=env, capture_output=True, text=True).stderr

    assert log.count("with ***, *** and ***") == 3
    assert "word" not in log
