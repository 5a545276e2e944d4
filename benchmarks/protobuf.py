"""Just enough of Kubernetes' protobuf envelope to split a list into the values that etcd holds, and change a Node."""

from collections.abc import Iterator, Mapping
from datetime import datetime

MEDIA_TYPE = "application/vnd.kubernetes.protobuf"
_MAGIC = b"k8s\0"
_TYPE, _CONTENT = 1, 2
"""Fields of the envelope. A list has its items, and a type its kind, under the second number too."""
_STATUS, _CAPACITY, _ALLOCATABLE = 3, 1, 2


def stored_items(reply: bytes, kind: str) -> Iterator[bytes]:
    """For a kind of the core group."""
    (listed,) = _values(reply.removeprefix(_MAGIC), _CONTENT)
    head = _MAGIC + _field(_TYPE, _field(_TYPE, b"v1") + _field(_CONTENT, kind.encode()))
    return (head + _field(_CONTENT, item) for item in _values(listed, _CONTENT))


def with_time(stored: bytes, old: datetime, new: datetime) -> bytes:
    """Their seconds take five bytes each."""
    return stored.replace(*(b"\x08" + _varint(int(at.timestamp())) for at in (old, new)))


def with_resources(stored_node: bytes, quantities: Mapping[str, str]) -> bytes:
    """A second status is appended, which a reader merges into the first."""
    envelope = stored_node.removeprefix(_MAGIC)
    (kind,), (node,) = _values(envelope, _TYPE), _values(envelope, _CONTENT)
    entries = [_field(1, name.encode()) + _field(2, _field(1, text.encode())) for name, text in quantities.items()]
    status = b"".join(_field(number, entry) for number in (_CAPACITY, _ALLOCATABLE) for entry in entries)
    return _MAGIC + _field(_TYPE, kind) + _field(_CONTENT, node + _field(_STATUS, status))


def _values(message: bytes, number: int) -> Iterator[bytes]:
    """In these messages every field has a one-byte tag and a length."""
    at = 0
    while at < len(message):
        tag, length, shift, more = message[at], 0, 0, True
        while more:
            at += 1
            length, shift, more = length | (message[at] & 0x7F) << shift, shift + 7, message[at] >= 0x80
        at += 1 + length
        if tag >> 3 == number:
            yield message[at - length : at]


def _field(number: int, value: bytes) -> bytes:
    return bytes((number << 3 | 2,)) + _varint(len(value)) + value


def _varint(number: int) -> bytes:
    head = bytearray()
    while number >= 0x80:
        head.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes((*head, number))
