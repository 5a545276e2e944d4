from django.apps import AppConfig
from django.db.models.signals import pre_save


class AccountsConfig(AppConfig):
    name = "koordweb.accounts"

    def ready(self) -> None:
        from koordweb.accounts.revocation import before_saving

        pre_save.connect(before_saving, "auth.User")
