"""When and how a dump was taken: what an export records, and what can be told of any other dump."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any, Literal

import msgspec

from koordweb.kube.meta import KubeObject, Slim, Time, Unreadable
from koordweb.kube.pods import Pod

FORMAT = 1
FORMAT_KEY, CAPTURE_KEY = "koordwebFormat", "capture"


class Listed(Slim):
    """How an export's request for one list ended."""

    name: str
    kind: str
    state: Literal["listed", "absent", "forbidden", "failed"]
    detail: str = ""
    optional: bool = False


class Capture(Slim):
    at: Time
    context: str = ""
    api_server_version: str = ""
    koordweb_version: str = ""
    lists: list[Listed] = []
    unreadable: list[Unreadable] = []


class _Times(Slim):
    """The fields that tell of the past. Deadlines, such as deletionTimestamp, are not here."""

    creation_timestamp: Any = None
    update_time: Any = None
    renew_time: Any = None
    event_time: Any = None
    last_timestamp: Any = None
    last_heartbeat_time: Any = None
    last_transition_time: Any = None
    last_update_time: Any = None
    last_probe_time: Any = None


class _Status(_Times):
    conditions: list[_Times] | None = None


class _Stamped(_Times):
    """An object of any kind."""

    metadata: _Times | None = None
    spec: _Times | None = None
    status: _Status | None = None


_STAMPED = msgspec.json.Decoder(_Stamped)


class NewestTime:
    """A time that has not come yet is from a wrong clock, and counts only if there is no other."""

    def __init__(self) -> None:
        self._horizon = datetime.now(UTC) + timedelta(days=1)
        self._past: datetime | None = None
        self._future: datetime | None = None

    @property
    def time(self) -> datetime | None:
        return self._past or self._future

    def see(self, raw: bytes, found: KubeObject | None) -> None:
        if isinstance(found, Pod):
            # Pods are most of a dump, so they are not decoded again.
            self._note(found.metadata.creation_timestamp)
            for condition in found.status.conditions:
                self._note(condition.last_transition_time)
        else:
            with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
                self._walk(_STAMPED.decode(raw))

    def _walk(self, value: object) -> None:
        if isinstance(value, str):
            with suppress(msgspec.ValidationError):
                self._note(msgspec.convert(value, Time))
        elif isinstance(value, _Times | list):
            for inner in filter(None, value if isinstance(value, list) else msgspec.structs.astuple(value)):
                self._walk(inner)

    def _note(self, time: datetime | None) -> None:
        if time is None or (self._past and time <= self._past) or not 1970 < time.year < 9000:
            return
        if time <= self._horizon:
            self._past = time
        else:
            self._future = max(time, self._future or time)
