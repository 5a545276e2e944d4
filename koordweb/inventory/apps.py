from importlib import import_module

from django.apps import AppConfig
from django.db.backends.signals import connection_created


class InventoryConfig(AppConfig):
    name = "koordweb.inventory"

    def ready(self) -> None:
        from koordweb.inventory.bulk_sql import prefer_lz4

        connection_created.connect(prefer_lz4)
        # Celery looks for tasks only in an app's own tasks.py.
        import_module("koordweb.inventory.dumps.importing")
