from rest_framework.authentication import BaseAuthentication, get_authorization_header
from rest_framework.exceptions import AuthenticationFailed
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
        return access_of(token), token

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"
