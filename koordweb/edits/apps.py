from django.apps import AppConfig


class EditsConfig(AppConfig):
    name = "koordweb.edits"

    def ready(self) -> None:
        from koordweb.edits.outside import note_sightings
        from koordweb.inventory.signals import nodes_seen

        nodes_seen.connect(note_sightings)
