"""Short-lived values in the database, each encrypted under a secret that only a browser has."""

import zlib
from base64 import urlsafe_b64encode
from datetime import timedelta
from itertools import accumulate
from typing import Any, TypeVar

import msgspec
from cryptography.fernet import Fernet
from django.db import transaction
from django.db.models import QuerySet
from django.db.models.functions import Length
from django.http import HttpRequest
from django.utils import timezone
from django.utils.crypto import salted_hmac

from koordweb.accounts.throttling import former_user
from koordweb.web.models import SealedRow

T = TypeVar("T")

# Each user has a pool, and browsers in which nobody has signed in share one. Its oldest rows make room for new ones.
POOL_ROWS = 1000
POOL_BYTES = 32 * 1024**2


def pool_of(request: HttpRequest) -> str:
    return str(request.user.pk or former_user(request) or "strangers")


class Sealed:
    """The place of one value. Without `secret`, neither the database nor a backup can find or open it."""

    def __init__(self, *secret: Any) -> None:
        keys = salted_hmac(__name__, msgspec.msgpack.encode(secret), algorithm="sha512").digest()
        self._key, self._cipher = keys[:32].hex(), Fernet(urlsafe_b64encode(keys[32:]))

    @property
    def _row(self) -> QuerySet[SealedRow]:
        return SealedRow.objects.filter(key=self._key, expires_at__gte=timezone.now())

    def claim(self, pool: str, life: timedelta) -> bool:
        """Takes the place, empty, unless it is taken. Of any number of processes that try, one succeeds."""
        SealedRow.objects.filter(expires_at__lt=timezone.now()).delete()
        empty = {"pool": pool, "expires_at": timezone.now() + life}
        return SealedRow.objects.get_or_create(empty, key=self._key)[1]

    def put(self, value: Any, pool: str, life: timedelta) -> None:
        content = self._cipher.encrypt(zlib.compress(msgspec.msgpack.encode(value), 1))
        filled = {"pool": pool, "content": content, "expires_at": timezone.now() + life}
        with transaction.atomic():
            SealedRow.objects.filter(expires_at__lt=timezone.now()).delete()
            SealedRow.objects.update_or_create(filled, key=self._key)
            rows = SealedRow.objects.filter(pool=pool)
            newest_first = list(rows.order_by("-pk").values_list("pk", Length("content")))
            fitting = sum(total <= POOL_BYTES for total in accumulate(size for _, size in newest_first[:POOL_ROWS]))
            if fitting < len(newest_first):
                rows.filter(pk__lte=newest_first[fitting][0]).delete()

    def get(self, struct: type[T]) -> T | None:
        content = self._row.values_list("content", flat=True).first()
        if not content:
            return None
        return msgspec.msgpack.decode(zlib.decompress(self._cipher.decrypt(bytes(content))), type=struct)

    def exists(self) -> bool:
        return self._row.exists()

    def delete(self) -> None:
        self._row.delete()
