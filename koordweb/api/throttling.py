import math
import threading
import time
from collections.abc import Callable
from typing import Any

from django.conf import settings
from django.core.cache import cache
from django.http import HttpRequest, HttpResponse
from rest_framework.request import Request
from rest_framework.throttling import BaseThrottle

from koordweb.analysis import turns
from koordweb.plans.asking import owner_of

_MINUTE = 60
_lock = threading.Lock()


class CallerThrottle(BaseThrottle):
    """Counts each token's and each user's requests, in this process.

    The framework's own throttles keep a timestamp for every request, which is too slow at these rates.
    """

    def allow_request(self, request: Request, view: object) -> bool:
        caller = request.auth or request.user
        key, now = f"requests:{type(caller).__name__}:{caller.pk}", time.time()
        with _lock:
            count, ends = cache.get(key, (0, now + _MINUTE))
            cache.set(key, (count + 1, ends), ends - now)
        self.seconds_left: int = max(1, math.ceil(ends - now))
        return bool(count < settings.API_REQUESTS_PER_MINUTE)

    def wait(self) -> float:
        return self.seconds_left


def before_long_work(get_response: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    """A middleware, which has long work stand aside for each request."""

    def middleware(request: Any) -> HttpResponse:
        with turns.serving(lambda: owner_of(getattr(request, "auth", None) or request.user)):
            return get_response(request)

    return middleware
