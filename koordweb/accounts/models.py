from collections.abc import Collection

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy

from koordweb.language import gettext as _
from koordweb.language import gettext_noop, ngettext


class Role(models.TextChoices):
    """Each includes the ones before it."""

    VIEWER = "viewer", gettext_lazy("Viewer")
    EDITOR = "editor", gettext_lazy("Editor")
    ADMIN = "admin", gettext_lazy("Admin")

    @property
    def rank(self) -> int:
        return list(Role).index(self)


ONLY_VIEWERS = gettext_noop(
    "Only a viewer can be limited to namespaces, since edits are to nodes, which all of them share."
)


def role_in_words(cluster: str, role: str, namespaces: Collection[str]) -> str:
    if namespaces:
        text = ngettext(
            "{role} of namespace {names} in {cluster}", "{role} of namespaces {names} in {cluster}", len(namespaces)
        )
    else:
        text = _("{role} of {cluster}")
    return text.format(
        role=Role(role).label.lower(), names=" + ".join(sorted(namespaces)), cluster=cluster or _("every cluster")
    )


class Grant(models.Model):
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="grants")
    role = models.CharField(max_length=10, choices=Role)
    cluster = models.CharField(
        max_length=253, blank=True, help_text=gettext_lazy("A cluster's name. Leave empty for every cluster.")
    )
    namespaces = models.JSONField(default=list, blank=True, help_text=gettext_lazy("Empty for every namespace."))

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "cluster"], name="one_role_per_user_and_cluster")]

    def __str__(self) -> str:
        return role_in_words(self.cluster, self.role, self.namespaces)

    def clean(self) -> None:
        if self.namespaces and self.role != Role.VIEWER:
            raise ValidationError(_(ONLY_VIEWERS))


class Token(models.Model):
    """Only a digest of the secret is kept."""

    name = models.CharField(max_length=100)
    digest = models.CharField(max_length=64, unique=True, editable=False)
    role = models.CharField(max_length=10, choices=Role)
    cluster = models.CharField(max_length=253, blank=True, help_text=gettext_lazy("Empty for every cluster."))
    namespaces = models.JSONField(default=list, blank=True, help_text=gettext_lazy("Empty for every namespace."))
    owner = models.ForeignKey(
        settings.AUTH_USER_MODEL,
        models.CASCADE,
        null=True,
        blank=True,
        related_name="tokens",
        help_text=gettext_lazy("The token does no more than its owner may. One from the command line has none."),
    )
    created_at = models.DateTimeField(auto_now_add=True)
    expires_at = models.DateTimeField(null=True, blank=True)

    def __str__(self) -> str:
        return self.name

    @property
    def made_as(self) -> str:
        return role_in_words(self.cluster, self.role, self.namespaces)

    @property
    def expired(self) -> bool:
        return self.expires_at is not None and self.expires_at <= timezone.now()


class Identity(models.Model):
    """What an OpenID Connect provider last said of a user."""

    user = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE, related_name="identity")
    issuer = models.TextField()
    subject = models.CharField(max_length=255)
    groups = models.JSONField(default=list)
    confirmed_at = models.DateTimeField()
    check_due_at = models.DateTimeField(default=timezone.now)
    refresh_token = models.TextField(default="", editable=False, help_text="Encrypted with the secret key.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["issuer", "subject"], name="one_user_per_subject")]

    def __str__(self) -> str:
        return f"{self.subject} at {self.issuer}"

    @property
    def roles(self) -> list[tuple[str, str, list[str]]]:
        """By cluster. The provider's word lapses unless it is renewed."""
        provider = settings.OIDC_PROVIDER
        if not provider or provider.issuer != self.issuer or self.confirmed_at + provider.trust < timezone.now():
            return []
        return provider.roles_of(self.groups)


class SignInLink(models.Model):
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE)
    digest = models.CharField(max_length=64, unique=True)
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"sign-in link for {self.user}"
