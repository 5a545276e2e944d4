"""A ledger as it is stored. Its pods are most of it and seldom change, so each has a line of its own at the end."""

from array import array
from collections.abc import Collection, Sequence

import msgspec
from msgspec.structs import replace

from koordweb.engine.ledger.node import Ledger
from koordweb.engine.ledger.pod_info import PodInfo
from koordweb.engine.ledger.sharing import share, share_figures, share_with
from koordweb.kube.messages import restored, stored

_encode_lines, _decode = msgspec.json.Encoder().encode_lines, msgspec.json.Decoder(PodInfo).decode


class LedgerTexts:
    """What stays the same in a node stays one object, which spares memory, and every index that reads only that."""

    def __init__(self) -> None:
        self._known: dict[str, tuple[Sequence[int], Ledger]] = {}
        """By node: the hash of each pod's line, and the latest ledger."""

    def written(self, ledger: Ledger) -> bytes:
        text = _encode_lines(ledger.pods)
        hashes, earlier = self._known.get(ledger.name, ((), None))
        self._keep(ledger, earlier, hashes if earlier and earlier.pods == ledger.pods else _hashes(_lines(text)))
        return stored(replace(ledger, pods=[])) + b"\n" + text

    def read(self, body: bytes) -> Ledger:
        rest, _, text = body.partition(b"\n")
        ledger: Ledger = restored(rest, Ledger)
        hashes, earlier = self._known.get(ledger.name, ((), None))
        known, lines = dict(zip(hashes, earlier.pods if earlier else (), strict=True)), _lines(text)
        ledger.pods = [known.get(hash(line)) or share(_decode(line)) for line in lines]
        self._keep(ledger, earlier, _hashes(lines))
        return ledger

    def keep_only(self, names: Collection[str]) -> None:
        if len(self._known) > len(names):
            self._known = {name: known for name, known in self._known.copy().items() if name in names}

    def _keep(self, ledger: Ledger, earlier: Ledger | None, hashes: Sequence[int]) -> None:
        share_figures(ledger)
        if earlier:
            share_with(earlier, ledger)
        self._known[ledger.name] = hashes, ledger


def _lines(text: bytes) -> list[bytes]:
    return text.split(b"\n")[:-1]


def _hashes(lines: list[bytes]) -> Sequence[int]:
    return array("q", map(hash, lines))
