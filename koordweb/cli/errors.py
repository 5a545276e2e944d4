"""How a command gives up."""

import sys


class CommandError(Exception):
    """Printed as one message, with exit status 2."""


def complain(problem: object) -> None:
    """It may quote a cluster or a file, so control characters are spelt out."""
    from koordweb.kube.units import printable

    print(f"koordweb: {printable(str(problem))}", file=sys.stderr)
