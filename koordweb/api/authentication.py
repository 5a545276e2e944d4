from rest_framework.authentication import BaseAuthentication, SessionAuthentication, get_authorization_header
from rest_framework.exceptions import AuthenticationFailed, PermissionDenied
from rest_framework.request import Request

from koordweb.accounts.access import Access, access_of
from koordweb.accounts.credentials import find_token
from koordweb.accounts.models import Token


class BearerAuthentication(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[Access, Token] | None:
        scheme, _, secret = get_authorization_header(request).decode("latin-1").partition(" ")
        if scheme.lower() != "bearer":
            return None
        token = find_token(secret.strip())
        if token is None:
            raise AuthenticationFailed("This token is not valid. Make one with `koordweb token create`.")
        if token.expired:
            when = f"{token.expires_at:%Y-%m-%d %H:%M} UTC"
            raise AuthenticationFailed(f"This token expired at {when}. Make a new one.", "token_expired")
        access = access_of(token)
        if not access.held:
            raise AuthenticationFailed(
                "This token's owner has no role where it applies. They may need to sign in again.", "token_suspended"
            )
        return access, token

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class BrowserAuthentication(SessionAuthentication):
    def enforce_csrf(self, request: Request) -> None:
        try:
            super().enforce_csrf(request)
        except PermissionDenied as error:
            advice = "Send the X-CSRFToken header, or use an API token."
            raise PermissionDenied(f"{error.detail} {advice}", "csrf_failed") from error
