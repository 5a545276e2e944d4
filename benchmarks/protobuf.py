"""Just enough of Kubernetes' protobuf envelope to split a list into the values that etcd holds."""

from collections.abc import Iterator

MEDIA_TYPE = "application/vnd.kubernetes.protobuf"
_MAGIC = b"k8s\0"
_TYPE, _CONTENT = 1, 2
"""Fields of the envelope. A list has its items, and a type its kind, under the second number too."""


def stored_items(reply: bytes, kind: str) -> Iterator[bytes]:
    """For a kind of the core group."""
    (listed,) = _values(reply.removeprefix(_MAGIC), _CONTENT)
    head = _MAGIC + _field(_TYPE, _field(_TYPE, b"v1") + _field(_CONTENT, kind.encode()))
    return (head + _field(_CONTENT, item) for item in _values(listed, _CONTENT))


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
    head, length = bytearray([number << 3 | 2]), len(value)
    while length >= 0x80:
        head.append(length & 0x7F | 0x80)
        length >>= 7
    return bytes((*head, length)) + value
