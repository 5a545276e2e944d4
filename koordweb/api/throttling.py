import math
import threading
import time

from django.conf import settings
from django.core.cache import cache
from rest_framework.request import Request
from rest_framework.throttling import BaseThrottle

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
