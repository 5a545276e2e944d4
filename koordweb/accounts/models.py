from django.conf import settings
from django.db import models


class Role(models.TextChoices):
    """Each includes the ones before it."""

    VIEWER = "viewer"
    EDITOR = "editor"
    ADMIN = "admin"


class Grant(models.Model):
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="grants")
    role = models.CharField(max_length=10, choices=Role)
    cluster = models.CharField(max_length=253, blank=True, help_text="A cluster's name. Leave empty for every cluster.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "cluster"], name="one_role_per_user_and_cluster")]

    def __str__(self) -> str:
        return f"{self.role} of {self.cluster or 'every cluster'}"


class Token(models.Model):
    """Only a digest of the secret is kept."""

    name = models.CharField(max_length=100)
    digest = models.CharField(max_length=64, unique=True, editable=False)
    role = models.CharField(max_length=10, choices=Role)
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.name


class SignInLink(models.Model):
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE)
    digest = models.CharField(max_length=64, unique=True)
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"sign-in link for {self.user}"
