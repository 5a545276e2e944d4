"""The way to an API server: TLS and proxies, by kubectl's rules where urllib3's differ."""

import ssl
import tempfile
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import urllib3

from koordweb.sources.base import SourceError

_MOST_CONNECTIONS = 32
_NEVER_PROXIED = "localhost,127.0.0.0/8,::1"


def tls_context(verify: bool, authority: bytes, certificate: bytes, key: bytes) -> ssl.SSLContext:
    """Each is PEM, or empty. Without an authority, the system's are trusted."""
    context = urllib3.util.create_urllib3_context(cert_reqs=ssl.CERT_REQUIRED if verify else ssl.CERT_NONE)
    # Strictness, the default from Python 3.13, refuses the authorities of older EKS and GKE for lacking a key
    # identifier. The chain and the host name are still checked.
    context.verify_flags = context.verify_flags & ~ssl.VERIFY_X509_STRICT | ssl.VERIFY_X509_PARTIAL_CHAIN
    # OpenSSL takes a key only from a file.
    with tempfile.TemporaryDirectory() as folder:
        file, part = Path(folder, "pem"), "certificate authority"
        try:
            if authority:
                file.write_bytes(authority)
                context.load_verify_locations(file)
            else:
                context.load_default_certs()
            if certificate:
                part = "client certificate or key"
                file.write_bytes(certificate + b"\n" + key)
                context.load_cert_chain(file, password="")
        except ssl.SSLError as error:
            raise SourceError(f"its {part} cannot be used: {error}. It must be PEM, with no passphrase.") from error
    return context


def proxy_for(configuration: Any, named: str | None) -> str:
    """The kubeconfig's `proxy-url` always holds. The environment's is not for loopback or $NO_PROXY."""
    from kubernetes.client.rest import should_bypass_proxies

    exempt = should_bypass_proxies(configuration.host, f"{_NEVER_PROXIED},{configuration.no_proxy or ''}")
    proxy: str = named or ("" if exempt else configuration.proxy or "")
    proxy = f"http://{proxy}" if proxy and "://" not in proxy else proxy
    if proxy and urlsplit(proxy).scheme not in ("http", "https", "socks5", "socks5h"):
        raise SourceError("its proxy must begin with http://, https:// or socks5://.")
    return proxy


def new_pool(tls: ssl.SSLContext, server_name: str | None, proxy: str) -> urllib3.PoolManager:
    options: dict[str, Any] = {"ssl_context": tls, "cert_reqs": tls.verify_mode, "maxsize": _MOST_CONNECTIONS}
    options["server_hostname"] = server_name or None
    if not proxy:
        return urllib3.PoolManager(**options)
    parts = urlsplit(proxy)
    address = parts.netloc.rpartition("@")[2]
    user, password = unquote(parts.username or ""), unquote(parts.password or "")
    if parts.scheme.startswith("socks"):
        from urllib3.contrib.socks import SOCKSProxyManager

        # With the h, the proxy resolves the server's name, which may be known only behind it.
        return SOCKSProxyManager(f"socks5h://{address}", user or None, password or None, **options)
    headers = urllib3.make_headers(proxy_basic_auth=f"{user}:{password}" if user else None)
    return urllib3.ProxyManager(f"{parts.scheme}://{address}", proxy_headers=headers, proxy_ssl_context=tls, **options)
