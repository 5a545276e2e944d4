"""Every form acts once, and a repeat gets the first one's answer.

Each rendering of a form has a differently masked CSRF token, so two requests with the same token and values are one
submission. The answer is sealed under those, since it may hold a new API token or a session's cookie.
"""

import hashlib
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from functools import partial
from typing import Any, TypeVar

import msgspec
from django.conf import settings
from django.db import DatabaseError, connection
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import render

from koordweb.web.sealed import Sealed, pool_of

View = TypeVar("View", bound=Callable[..., Any])

TOKEN_FIELD = "csrfmiddlewaretoken"
WAIT_SECONDS = 30
_LIFE = timedelta(seconds=settings.SESSION_COOKIE_AGE)
_SIGN_IN_LIFE = timedelta(minutes=1)
"""Of an answer that begins or ends a session, or goes to someone who has none."""
_BROWSER_COOKIES = (settings.SESSION_COOKIE_NAME, settings.CSRF_COOKIE_NAME)


def only_reads(view: View) -> View:
    """Marks a view whose form may run any number of times."""
    view.only_reads = True  # type: ignore[attr-defined]
    return view


class Answer(msgspec.Struct):
    """A response, and who may have it again."""

    status: int
    headers: dict[str, str]
    cookies: str
    content: bytes
    browsers: list[list[str]]
    """The sender's cookies before and after it. A browser that drops the first request may have either."""
    lasting: bool
    """False for a refused sign-in, which only the requests that overlapped it share."""

    def response(self) -> HttpResponse:
        target = self.headers.get("Location")
        kind = partial(HttpResponseRedirect, target) if target else HttpResponse
        response = kind(content=self.content, status=self.status, headers=self.headers)
        response.cookies.load(self.cookies)
        return response


class Submission:
    """One request's part in sending a form."""

    def __init__(self, request: HttpRequest) -> None:
        self.request = request
        self.browser = [request.COOKIES.get(name, "") for name in _BROWSER_COOKIES]
        self.claimed: Sealed | None = None
        self.first_answer: HttpResponse | None = None
        self.wrote = False

    def begin(self) -> None:
        """Claims the submission, or waits for the answer of the request that did."""
        request, deadline, waited = self.request, time.monotonic() + WAIT_SECONDS, False
        files = [(file.name, _digest(file)) for _, group in request.FILES.lists() for file in group]
        place = Sealed("answer", request.get_full_path(), list(request.POST.lists()), files)
        while not place.claim(pool_of(request), _LIFE):
            while not (answer := place.get(Answer)) and place.exists():
                if time.monotonic() > deadline:
                    self.first_answer = render(request, "sent_already.html", status=409)
                    return
                waited = True
                time.sleep(0.05)
            if answer and self.browser not in answer.browsers:
                # Its sender has signed in or out since, so the checks of the session and the CSRF token decide.
                return
            if answer and (answer.lasting or waited):
                self.first_answer = answer.response()
                return
            if answer:
                place.delete()
        self.claimed, self.wrote = place, False

    def notice_writes(self, execute: Callable[..., Any], sql: str, *rest: Any) -> Any:
        """Whatever acts leaves a row, if only in the audit log."""
        result = execute(sql, *rest)
        self.wrote |= sql.startswith(("INSERT", "UPDATE", "DELETE"))
        return result

    def finish(self, place: Sealed, response: HttpResponse) -> None:
        if not self.wrote:
            # A preview or a refusal is worked out anew, since its cause may have gone.
            place.delete()
            return
        sent = {name: cookie.value for name, cookie in response.cookies.items()}
        after = [sent.get(name, before) for name, before in zip(_BROWSER_COOKIES, self.browser, strict=True)]
        signed_in, same = self.request.user.is_authenticated, after == self.browser
        headers, cookies = dict(response.headers), response.cookies.output(header="", sep=";")
        answer = Answer(
            response.status_code, headers, cookies, response.content, [self.browser, after], signed_in or not same
        )
        place.put(answer, pool_of(self.request), _LIFE if signed_in and same else _SIGN_IN_LIFE)


class ActOnce:
    """It stands outside the middleware of sessions, CSRF and messages, so that an answer includes their cookies."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: Any) -> HttpResponse:
        if request.method != "POST":
            return self.get_response(request)
        request.submission = submission = Submission(request)
        with connection.execute_wrapper(submission.notice_writes):
            response = self.get_response(request)
        if submission.claimed:
            # The sender still gets this answer, and the claim that is left keeps a repeat from acting.
            with suppress(DatabaseError):
                submission.finish(submission.claimed, response)
        return submission.first_answer or response

    def process_view(self, request: Any, view: Any, *arguments: Any) -> HttpResponse | None:
        of_api_or_harmless = getattr(view, "csrf_exempt", False) or hasattr(view, "only_reads")
        if request.method != "POST" or of_api_or_harmless or "HX-Request" in request.headers:
            return None
        if TOKEN_FIELD in request.POST and (request.user.is_authenticated or not request.FILES):
            request.submission.begin()
        # A stand-in, so that the inner middleware cannot change the first answer's cookies.
        return HttpResponse() if request.submission.first_answer else None


def _digest(file: Any) -> bytes:
    digest = hashlib.file_digest(file.file, "sha256").digest()
    file.seek(0)
    return digest
