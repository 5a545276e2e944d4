"""A pod that cannot be read may be pending."""

import pytest

from tests.support import scene
from tests.support.mirrored import Mirrored


@pytest.mark.parametrize("page", ["", "pending/", "pending/?by=cause"])
def test_no_page_says_that_every_pod_has_a_node(signed_in, page):
    cluster, viewer = Mirrored().list([scene.node("a")]).settle(), signed_in("viewer")
    assert "Every pod has a node." in viewer.get(f"/clusters/test/{page}").text

    cluster.list([scene.node("a"), scene.pod("bad", "two")]).settle()

    text = viewer.get(f"/clusters/test/{page}").text
    assert "Every pod has a node." not in text and "may be pending" in text
