"""A ledger as it is stored. Its pods are most of it and seldom change, so each has a line of its own at the end."""

from array import array
from collections.abc import Callable, Collection, Sequence

import msgspec
from msgspec.structs import replace

from koordweb.engine.ledger.node import Ledger
from koordweb.engine.ledger.pod_info import PodInfo
from koordweb.engine.ledger.sharing import share, share_figures
from koordweb.kube.messages import restored, stored

_encode_lines, _decode = msgspec.json.Encoder().encode_lines, msgspec.json.Decoder(PodInfo).decode


class LedgerTexts:
    """While a node's pods stay the same they stay one list, which spares every index that reads only pods."""

    def __init__(self) -> None:
        self._known: dict[str, tuple[Sequence[int], list[PodInfo]]] = {}
        """By node: the hash of each pod's line, and the pods."""

    def written(self, ledger: Ledger) -> bytes:
        text, pods = _encode_lines(ledger.pods), ledger.pods
        known = self._known.get(ledger.name)
        ledger.pods = known[1] if known and known[1] == pods else self._kept(ledger.name, text, lambda _: pods)
        share_figures(ledger)
        return stored(replace(ledger, pods=[])) + b"\n" + text

    def read(self, body: bytes) -> Ledger:
        rest, _, text = body.partition(b"\n")
        ledger: Ledger = restored(rest, Ledger)
        known = dict(zip(*self._known.get(ledger.name, ((), ())), strict=True))
        ledger.pods = self._kept(
            ledger.name, text, lambda lines: [known.get(hash(line)) or share(_decode(line)) for line in lines]
        )
        share_figures(ledger)
        return ledger

    def keep_only(self, names: Collection[str]) -> None:
        if len(self._known) > len(names):
            self._known = {name: known for name, known in self._known.copy().items() if name in names}

    def _kept(self, name: str, text: bytes, pods_of: Callable[[list[bytes]], list[PodInfo]]) -> list[PodInfo]:
        lines = text.split(b"\n")[:-1]
        hashes, known = array("q", map(hash, lines)), self._known.get(name)
        if known is None or known[0] != hashes:
            known = self._known[name] = hashes, pods_of(lines)
        return known[1]
