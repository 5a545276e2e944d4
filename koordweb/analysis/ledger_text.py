"""A ledger as it is stored. Its pods are most of it and seldom change, so they stand apart, on a second line."""

from sys import intern

from msgspec.structs import replace

from koordweb.engine.ledger.node import Ledger
from koordweb.engine.ledger.pod_info import PodInfo
from koordweb.engine.ledger.sharing import share
from koordweb.kube.messages import restored, stored


class LedgerTexts:
    """While a node's pods stay the same they stay one list, which spares every index that reads only pods."""

    def __init__(self) -> None:
        self._pods: dict[str, tuple[int, list[PodInfo]]] = {}

    def written(self, ledger: Ledger) -> bytes:
        pods = stored(ledger.pods)
        ledger.pods = self._kept(ledger.name, pods) or ledger.pods
        self._pods[ledger.name] = hash(pods), ledger.pods
        return stored(replace(ledger, pods=[])) + b"\n" + pods

    def read(self, body: bytes) -> Ledger:
        rest, _, pods = body.partition(b"\n")
        ledger: Ledger = restored(rest, Ledger)
        ledger.pods = self._kept(ledger.name, pods) or list(map(share, restored(pods, list[PodInfo])))
        self._pods[ledger.name] = hash(pods), ledger.pods
        if ledger.cpus:
            ledger.cpus.topology_json = intern(ledger.cpus.topology_json)
        return ledger

    def keep_only(self, names: dict[str, int]) -> None:
        if len(self._pods) > len(names):
            self._pods = {name: kept for name, kept in self._pods.copy().items() if name in names}

    def _kept(self, name: str, text: bytes) -> list[PodInfo]:
        digest, pods = self._pods.get(name, (None, []))
        return pods if digest == hash(text) else []
