"""A small OpenID Connect provider on loopback, which checks the client as strictly as a real one."""

import base64
import hashlib
import json
import secrets
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote_plus, urlencode, urlsplit

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa

CLIENT_ID, CLIENT_SECRET = "koordweb", "the+clients:secret%"
KEY, OTHER_KEY = (rsa.generate_private_key(65537, 2048) for _ in range(2))


class Provider(ThreadingHTTPServer):
    """Signs in whoever `claims` describes, without asking."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.issuer = f"http://127.0.0.1:{self.server_port}"
        self.claims, self.user_info, self.description, self.codes = {}, {}, {}, {}
        self.signing_key, self.algorithm, self.refusal = KEY, "RS256", None
        self.registered_method, self.gives_refresh_tokens, self.refreshes_id_tokens = "client_secret_basic", True, True
        self.refresh_tokens, self.refreshes, self.failure, self.forbidden_scope = set(), 0, None, None

    def variables(self, roles):
        names = {
            "ISSUER": self.issuer,
            "CLIENT_ID": CLIENT_ID,
            "CLIENT_SECRET": CLIENT_SECRET,
            "ROLES": json.dumps(roles),
        }
        return {f"KOORDWEB_OIDC_{name}": value for name, value in names.items()}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        provider, url = self.server, urlsplit(self.path)
        if provider.failure and provider.failure[0] >= 500:
            self.answer(*provider.failure)
        elif url.path == "/.well-known/openid-configuration":
            endpoints = {f"{n}_endpoint": f"{provider.issuer}/{n}" for n in ("authorization", "token", "userinfo")}
            own = {"issuer": provider.issuer, "jwks_uri": f"{provider.issuer}/keys"}
            self.answer(200, own | endpoints | provider.description)
        elif url.path == "/keys":
            key = jwt.algorithms.RSAAlgorithm.to_jwk(KEY.public_key(), as_dict=True)
            self.answer(200, {"keys": [key | {"kid": "1"}]})
        elif url.path == "/userinfo" and provider.user_info is None:
            self.answer(401, {})
        elif url.path == "/userinfo" and self.headers["Authorization"] == "Bearer the-access-token":
            self.answer(200, {"sub": provider.claims["sub"]} | provider.user_info)
        elif url.path == "/authorization":
            asked, code = dict(parse_qsl(url.query)), secrets.token_urlsafe()
            provider.codes[code] = asked
            refusal = "invalid_scope" if provider.forbidden_scope in asked["scope"].split() else provider.refusal
            outcome = {"error": refusal} if refusal else {"code": code}
            self.answer(302, {}, Location=f"{asked['redirect_uri']}?{urlencode(outcome | {'state': asked['state']})}")
        else:
            self.answer(404, {})

    def do_POST(self):
        provider, form = self.server, dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        if provider.registered_method == "client_secret_post":
            client = [form.get("client_id"), form.get("client_secret")]
        else:
            basic = base64.b64decode(self.headers.get("Authorization", "").removeprefix("Basic ")).decode()
            client = [unquote_plus(part) for part in basic.split(":")]
        provider.refreshes += form["grant_type"] == "refresh_token"
        if provider.failure:
            self.answer(*provider.failure)
        elif client != [CLIENT_ID, CLIENT_SECRET]:
            self.answer(401, {"error": "invalid_client", "error_description": f"{client} is unknown"})
        elif form.get("refresh_token") in provider.refresh_tokens:
            provider.refresh_tokens.remove(form["refresh_token"])
            self.grant({}, with_id_token=provider.refreshes_id_tokens)
        elif (asked := provider.codes.pop(form.get("code"), None)) and _answers(form, asked):
            self.grant({"nonce": asked["nonce"]})
        else:
            self.answer(400, {"error": "invalid_grant"})

    def grant(self, nonce, with_id_token=True):
        """Each refresh token works once."""
        provider, now = self.server, int(time.time())
        tokens = {"access_token": "the-access-token", "token_type": "Bearer"}
        if with_id_token:
            claims = {"iss": provider.issuer, "aud": CLIENT_ID, "iat": now, "exp": now + 300} | nonce | provider.claims
            tokens["id_token"] = jwt.encode(claims, provider.signing_key, provider.algorithm, {"kid": "1"})
        if provider.gives_refresh_tokens:
            tokens["refresh_token"] = secrets.token_urlsafe()
            provider.refresh_tokens.add(tokens["refresh_token"])
        self.answer(200, tokens)

    def answer(self, status, body, **headers):
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *arguments):
        """Keeps the tests' output clean."""


def _answers(form, asked):
    challenge = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest()).decode().rstrip("=")
    return (challenge, form["redirect_uri"]) == (asked["code_challenge"], asked["redirect_uri"])


@contextmanager
def started_provider():
    with Provider() as provider:
        threading.Thread(target=provider.serve_forever, args=[0.01], daemon=True).start()
        yield provider
        provider.shutdown()
