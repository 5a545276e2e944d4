"""A pytest plugin that starts the slow files first, so that no worker is left alone with one at the end."""

import re
from functools import cache

import pytest

_SLOW = re.compile(r"control_plane|serving|composed|running\(|playwright|schemathesis|hypothesis|recordings")


@cache
def _signs_of_slowness(path):
    return len(set(_SLOW.findall(path.read_text(encoding="utf-8")))) + 2 * (path.parent.name == "end_to_end")


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_collection_modifyitems(items):
    """After pytest-django, whose order within a file is kept."""
    yield
    items.sort(key=lambda item: (-_signs_of_slowness(item.path), item.path))
