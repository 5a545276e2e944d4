import pytest

from tests.support import scene
from tests.support.mirrored import Mirrored


@pytest.fixture
def ask(api):
    """`ask(objects, **question)` answers for a cluster of those objects; `status` is the HTTP status expected."""

    def run(objects, status=200, **question):
        name = f"c{run.calls}"
        run.calls += 1
        Mirrored(name).list([*scene.installation(), *objects]).settle()
        response = api.post(f"/api/v1/clusters/{name}/simulate/", question, content_type="application/json")
        assert response.status_code == status, response.text
        return response.json()

    run.calls = 0
    return run
