"""Reports as their readers get them."""

import msgspec

from koordweb.kube.messages import Message
from koordweb.wording import say


def worded(value):
    """A copy in which every message is its sentence."""
    if isinstance(value, Message):
        return say(value)
    if isinstance(value, msgspec.Struct):
        return type(value)(**{name: worded(own) for name, own in msgspec.structs.asdict(value).items()})
    if isinstance(value, dict):
        return {key: worded(own) for key, own in value.items()}
    return type(value)(map(worded, value)) if type(value) in (list, tuple) else value
