"""A context's address and credentials, kept for the whole process and loaded again when they change or expire."""

import math
import os
import ssl
import threading
import time
from base64 import b64decode, b64encode
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

import msgspec
import urllib3

from koordweb.sources.base import SourceError, Unreachable
from koordweb.sources.exec_plugin import run_plugin
from koordweb.sources.kubeconfig import without_content
from koordweb.sources.transport import new_pool, proxy_for, tls_context

SHORTEST_LIFE_SECONDS = 5.0
"""Unless a file changes, nothing is loaded more often than this, however many readers are refused."""
_RENEW_AHEAD_SECONDS = 60


@dataclass(frozen=True, eq=False)
class Login:
    server: str
    headers: urllib3.HTTPHeaderDict
    """For every request: who asks, and as whom."""
    compresses: bool
    new_pool: Callable[[], urllib3.PoolManager]


class _Impersonation(msgspec.Struct, rename=lambda name: f"as-{name}".replace("_", "-")):
    user: str | None = msgspec.field(default=None, name="as")
    uid: str | None = None
    groups: list[str] | None = None
    user_extra: dict[str, list[str]] | None = None

    def headers(self) -> list[tuple[str, str]]:
        found = [("Impersonate-Uid", self.uid)] if self.uid else []
        found += [("Impersonate-Group", group) for group in self.groups or ()]
        for key, values in (self.user_extra or {}).items():
            found += [(f"Impersonate-Extra-{quote(key, safe='')}", value) for value in values]
        if found and not self.user:
            raise SourceError("it has as-uid, as-groups or as-user-extra, but no user to act as. Name one in `as`.")
        return [("Impersonate-User", self.user), *found] if self.user else []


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
        files = [name for name in self._kubeconfig.split(os.pathsep) if (self._read(Path(name)) or b"").strip()]
        config = official.KubeConfigMerger(os.pathsep.join(files)).config
        if config is None:
            raise SourceError("the file is missing or empty.")
        names = config["contexts"].get_with_name(self._context)["context"]
        cluster = config["clusters"].get_with_name(names["cluster"])["cluster"]
        entry = config["users"].get_with_name(names.safe_get("user"), safe=True)
        user = entry["user"] if entry and entry.safe_get("user") else official.ConfigNode("user", {}, cluster.path)
        authority = self._take(cluster, "certificate-authority")
        life = self._resolve(user, cluster.value | {"certificate-authority-data": b64encode(authority).decode()})
        certificate, key = self._take(user, "client-certificate"), self._take(user, "client-key")

        configuration = client.Configuration()
        official.KubeConfigLoader(config, self._context, config_base_path=None).load_and_set(configuration)
        token = configuration.api_key.get("BearerToken", "").strip()
        if not token and user.safe_get("auth-provider"):
            raise SourceError("its auth-provider gave no token. Use a credential plugin (`exec`) instead.")
        headers = urllib3.HTTPHeaderDict({"Authorization": token} if token else {})
        for name, value in msgspec.convert(user.value, _Impersonation).headers():
            # http.client writes Latin-1, and the API server reads UTF-8.
            headers.add(name, value.encode().decode("latin-1"))
        if any(character < " " for value in headers.values() for character in value) or not token.isascii():
            raise SourceError("its token or `as` holds a line break, or another character that a header cannot.")
        tls = tls_context(configuration.verify_ssl, authority, certificate, key)
        proxy = proxy_for(configuration, cluster.safe_get("proxy-url"))
        pool = partial(new_pool, tls, configuration.tls_server_name, proxy)
        return Login(cluster["server"].rstrip("/"), headers, not cluster.safe_get("disable-compression"), pool), life

    def _resolve(self, user: Any, cluster: dict[str, Any]) -> float:
        """Puts what a token file or a plugin gives in their place, and returns the seconds that it is good for."""
        fields = user.value
        if provider := fields.get("auth-provider"):
            from requests.utils import DEFAULT_CA_BUNDLE_PATH

            # Given no authority, the official client would believe anyone about where the refresh token goes.
            usual = ssl.get_default_verify_paths().cafile or DEFAULT_CA_BUNDLE_PATH
            (provider.get("config") or {}).setdefault("idp-certificate-authority", usual)
            return 2 * _RENEW_AHEAD_SECONDS
        if fields.get("tokenFile"):
            fields["token"] = (self._follow(user, "tokenFile") or b"").decode().strip() or fields.get("token")
            if not fields["token"]:
                raise SourceError(f"its token file {fields['tokenFile']} is empty or cannot be read.")
        plugin = fields.pop("exec", None)
        if not plugin or fields.get("token"):
            return math.inf
        found = run_plugin(plugin, cluster, Path(user.path).parent)
        if found.token:
            fields["token"] = found.token
        if found.client_certificate_data:
            fields["client-certificate-data"] = b64encode(found.client_certificate_data.encode())
            fields["client-key-data"] = b64encode(found.client_key_data.encode())
        return found.expiration_timestamp.timestamp() - time.time() if found.expiration_timestamp else math.inf

    def _take(self, part: Any, field: str) -> bytes:
        """A certificate or key, inline or from its file. The official client would leave a copy of it on disk."""
        inline = part.value.pop(f"{field}-data", None)
        content = b64decode(inline) if inline else self._follow(part, field)
        if (file := part.value.pop(field, None)) and not content:
            raise SourceError(f"its {field} file {file} is empty or cannot be read.")
        return content or b""

    def _follow(self, part: Any, field: str) -> bytes | None:
        return self._read(Path(part.path).parent / part[field]) if part.safe_get(field) else None

    def _read(self, path: Path) -> bytes | None:
        self._files[path] = _content(path)
        return self._files[path]


@cache
def credentials_of(kubeconfig: str, context: str) -> Credentials:
    return Credentials(kubeconfig, context)


def _content(path: Path) -> bytes | None:
    with suppress(OSError):
        return path.read_bytes()
    return None
