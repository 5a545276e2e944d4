from typing import Any

from rest_framework.metadata import SimpleMetadata


class WithoutActions(SimpleMetadata):
    """The answer to OPTIONS. The framework would describe bodies from serializers, but the schema has them."""

    def determine_actions(self, request: Any, view: Any) -> dict[str, Any]:
        return {}
