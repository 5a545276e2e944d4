"""The committed schema, and a cluster in which each of its routes has something to answer with."""

import re

import yaml

from tests.support import scene
from tests.support.mirrored import Mirrored
from tests.support.programs import ROOT

COMMITTED = (ROOT / "docs/openapi.yaml").read_text()
DOCUMENT = yaml.load(COMMITTED, yaml.CSafeLoader)
_NAMES = {"nodes": "classes", "reservations": "for-web", "pods": "six"}
_WAITING = "too-big"
EXAMPLES = {
    "post_simulate": {"body": {"manifest": scene.pod("tried", "2"), "drain": ["classes"]}},
}
"""By operation: what a request needs, besides its path, to succeed."""


def furnished_cluster():
    return Mirrored().list([*scene.five_situations(), scene.reservation(_WAITING, "99", None, "web")]).settle()


def names_in(path):
    """Real values for the path's parameters."""
    kind = re.search(r"(\w+)/({namespace}/)?{name}", path)
    name = kind and (_WAITING if path.endswith("reservations/{name}/explanation/") else _NAMES[kind[1]])
    known = {"cluster": "test", "namespace": "default", "name": name, "reservation": _NAMES["reservations"]}
    return {parameter: known[parameter] for parameter in re.findall(r"{(\w+)}", path)}
