"""URL patterns under a cluster's name, which may itself hold slashes."""

from django.urls import URLPattern, URLResolver, include, re_path, register_converter
from django.urls.converters import StringConverter

from koordweb.inventory.clusters import MOST_SLASHES


class _Name(StringConverter):
    """PostgreSQL refuses a NUL even in a comparison."""

    regex = r"[^/\x00]+"


register_converter(_Name, "name")


def under_cluster(patterns: list[URLPattern]) -> list[URLResolver]:
    """The shortest name that leaves a known route wins, so an object called `nodes` or `pods` confuses nothing."""
    names = ("/".join([_Name.regex] * (slashes + 1)) for slashes in range(MOST_SLASHES + 1))
    return [re_path(rf"^clusters/(?P<cluster>{name})/", include(patterns)) for name in names]
