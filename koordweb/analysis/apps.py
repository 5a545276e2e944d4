from django.apps import AppConfig


class AnalysisConfig(AppConfig):
    name = "koordweb.analysis"
    verbose_name = "Clusters"

    def ready(self) -> None:
        from koordweb.analysis.tasks import request_recalculation
        from koordweb.inventory.signals import mirror_changed

        mirror_changed.connect(request_recalculation)
