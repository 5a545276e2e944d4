from django.contrib import admin
from django.urls import include, path

from koordweb.web import language
from koordweb.web.views import oidc, sign_in, tokens

urlpatterns = [
    path("api/v1/", include("koordweb.api.urls")),
    path("admin/", admin.site.urls),
    path("sign-in/", sign_in.SignIn.as_view(), name="sign-in"),
    path("oidc/start/", oidc.start, name="oidc-start"),
    path("oidc/callback/", oidc.callback, name="oidc-callback"),
    path("language/", language.choose, name="language"),
    path("tokens/", tokens.tokens, name="tokens"),
    path("tokens/<int:pk>/revoke/", tokens.revoke, name="revoke-token"),
    path("", include("koordweb.web.urls")),
]
handler400 = "koordweb.api.middleware.bad_request"
handler500 = "koordweb.web.unavailable.server_error"
