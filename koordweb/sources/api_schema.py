"""Kubernetes' own schema, as the official client's models have it."""

from collections.abc import Mapping
from functools import lru_cache


@lru_cache(maxsize=2048)
def fields_of(name: str) -> Mapping[str, str]:
    """A `Schema`. It is empty for a name that is no model's."""
    # The client takes half a second to import, which only a manifest is worth.
    from kubernetes.client import models

    model = getattr(models, name, None)
    types: dict[str, str] = getattr(model, "openapi_types", {})
    return {model.attribute_map[field]: type_name for field, type_name in types.items()} if model else {}
