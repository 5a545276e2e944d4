from django.contrib import messages
from django.contrib.auth import login
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET

from koordweb.accounts.credentials import redeem_link


@login_not_required
@never_cache
@require_GET
def by_link(request: HttpRequest, secret: str) -> HttpResponse:
    """The one GET that writes: a link has to work when it is opened."""
    if user := redeem_link(secret):
        login(request, user, backend="django.contrib.auth.backends.ModelBackend")
    elif not request.user.is_authenticated:
        messages.error(request, "That link has been used, or has expired. Run `koordweb login-link` for a new one.")
        return redirect("sign-in")
    return redirect("home")
