"""An upload waits for its worker in the database, which is all that they need to share.

It may hold Secrets, and a database does not overwrite what it deletes. So the parts are encrypted, with a key that
is erased when the import ends.
"""

import io
import zlib
from collections.abc import Iterator
from typing import IO, Any

from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from koordweb.inventory.models import DumpImport

PART_BYTES = 4 * 1024**2


def new_key() -> bytes:
    return AESGCM.generate_key(256)


def write_part(upload: DumpImport, file: int, number: int, content: bytes) -> None:
    sealed = AESGCM(bytes(upload.key)).encrypt(_nonce(file, number), zlib.compress(content, 1), None)
    upload.parts.create(file=file, number=number, content=sealed)


def stream_of(upload: DumpImport, file: int) -> IO[bytes]:
    return io.BufferedReader(_Joined(_parts(upload, file)))


def _parts(upload: DumpImport, file: int) -> Iterator[bytes]:
    cipher, rows = AESGCM(bytes(upload.key)), upload.parts.filter(file=file)
    for number in range(rows.count()):
        yield zlib.decompress(cipher.decrypt(_nonce(file, number), bytes(rows.get(number=number).content), None))


def _nonce(file: int, number: int) -> bytes:
    return file.to_bytes(4) + number.to_bytes(8)


class _Joined(io.RawIOBase):
    def __init__(self, parts: Iterator[bytes]) -> None:
        self._parts, self._current = parts, io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not (count := self._current.readinto(buffer)):
            self._current = io.BytesIO(next(self._parts, b""))
        return count or self._current.readinto(buffer)
