from importlib import import_module

from django.apps import AppConfig


class InventoryConfig(AppConfig):
    name = "koordweb.inventory"

    def ready(self) -> None:
        # Celery looks for tasks only in an app's own tasks.py.
        import_module("koordweb.inventory.dumps.importing")
