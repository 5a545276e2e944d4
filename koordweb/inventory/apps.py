from django.apps import AppConfig
from django.db.backends.signals import connection_created


class InventoryConfig(AppConfig):
    name = "koordweb.inventory"

    def ready(self) -> None:
        from koordweb.inventory.bulk_sql import prefer_lz4

        connection_created.connect(prefer_lz4)
