"""A context's address and credentials, kept for the whole process and loaded again when they change or expire."""

import math
import os
import sys
import threading
import time
from base64 import b64encode
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from koordweb.sources.base import SourceError, Unreachable
from koordweb.sources.exec_plugin import run_plugin
from koordweb.sources.kubeconfig import without_content

SHORTEST_LIFE_SECONDS = 5.0
"""Unless a file changes, nothing is loaded more often than this, however many readers are refused."""
_RENEW_AHEAD_SECONDS = 60


@dataclass(frozen=True, eq=False)
class Login:
    configuration: Any
    """The official client's."""
    headers: dict[str, str]


class Credentials:
    def __init__(self, kubeconfig: str, context: str) -> None:
        self._kubeconfig, self._context = kubeconfig, context
        self._lock = threading.Lock()
        self._outcome: Login | str = ""
        """What the last load gave, or why it failed."""
        self._files: dict[Path, bytes | None] = {}
        self._loaded_at = self._good_until = -math.inf

    def login(self) -> Login:
        with self._lock:
            if time.time() >= self._good_until or any(_content(path) != was for path, was in self._files.items()):
                self._reload()
            if isinstance(self._outcome, str):
                raise Unreachable(f"Context {self._context} cannot be loaded from {self._kubeconfig}: {self._outcome}")
            return self._outcome

    def instead_of(self, refused: Login) -> Login:
        """The same one, if it is too soon to look for another."""
        with self._lock:
            if self._outcome is refused:
                self._good_until = min(self._good_until, self._loaded_at + SHORTEST_LIFE_SECONDS)
        return self.login()

    def _reload(self) -> None:
        self._files, life = {}, 0.0
        try:
            self._outcome, life = self._load()
        except SourceError as error:
            self._outcome = str(error)
        # The client lets through whatever a malformed file or an authentication provider raises.
        except Exception as error:
            self._outcome = without_content(error)
        self._loaded_at = time.time()
        self._good_until = self._loaded_at + max(life - min(life / 2, _RENEW_AHEAD_SECONDS), SHORTEST_LIFE_SECONDS)

    def _load(self) -> tuple[Login, float]:
        """With the seconds that it is good for."""
        from kubernetes import client  # slow to import, and the demo never needs it
        from kubernetes.config import kube_config

        official: Any = kube_config
        for name in self._kubeconfig.split(os.pathsep):
            self._read(Path(name))
        config = official.KubeConfigMerger(self._kubeconfig).config
        if config is None:
            raise SourceError("the file is missing.")
        names = config["contexts"].get_with_name(self._context)["context"]
        cluster = config["clusters"].get_with_name(names["cluster"])["cluster"]
        self._follow(cluster, "certificate-authority")
        life = math.inf
        entry = config["users"].get_with_name(names.safe_get("user"), safe=True)
        if entry is not None and entry.safe_get("user"):
            life = self._resolve(entry["user"], cluster)
        configuration = client.Configuration()
        official.KubeConfigLoader(config, self._context, config_base_path=None).load_and_set(configuration)
        configuration.connection_pool_maxsize = 32
        settings: Any = configuration.auth_settings()
        headers = {setting["key"]: setting["value"].strip() for setting in settings.values() if setting["value"]}
        if not all(value.isascii() and value.isprintable() for value in headers.values()):
            raise SourceError("its token holds a line break, or another character that a token cannot.")
        return Login(configuration, headers), life

    def _resolve(self, user: Any, cluster: Any) -> float:
        """Puts what a token file or a plugin gives in their place, and returns the seconds that it is good for."""
        fields = user.value
        self._follow(user, "client-certificate")
        self._follow(user, "client-key")
        if "auth-provider" in fields:
            return 2 * _RENEW_AHEAD_SECONDS
        if fields.get("tokenFile"):
            fields["token"] = (self._follow(user, "tokenFile") or b"").decode().strip() or fields.get("token")
            if not fields["token"]:
                raise SourceError(f"its token file {fields['tokenFile']} is empty or cannot be read.")
        plugin = fields.pop("exec", None)
        if not plugin or fields.get("token"):
            return math.inf
        found = run_plugin(plugin, cluster.value, Path(user.path).parent)
        if found.token:
            fields["token"] = found.token
        if found.client_certificate_data:
            fields["client-certificate-data"] = b64encode(found.client_certificate_data.encode()).decode()
            fields["client-key-data"] = b64encode(found.client_key_data.encode()).decode()
        return found.expiration_timestamp.timestamp() - time.time() if found.expiration_timestamp else math.inf

    def _follow(self, part: Any, field: str) -> bytes | None:
        return self._read(Path(part.path).parent / part[field]) if part.safe_get(field) else None

    def _read(self, path: Path) -> bytes | None:
        self._files[path] = _content(path)
        return self._files[path]


@cache
def credentials_of(kubeconfig: str, context: str) -> Credentials:
    return Credentials(kubeconfig, context)


def remove_key_files() -> None:
    """The official client copies inline keys to temporary files, and removes them only at an orderly exit."""
    if remove := getattr(sys.modules.get("kubernetes.config.kube_config"), "_cleanup_temp_files", None):
        remove()


def _content(path: Path) -> bytes | None:
    with suppress(OSError):
        return path.read_bytes()
    return None
