"""Fingerprints of koordweb's own code. What is cached in the database expires with the code that made it."""

import hashlib
from functools import cache
from pathlib import Path

_PACKAGE = Path(__file__).parent


@cache
def code_fingerprint(*folders: str) -> str:
    """Changes with any module in these folders of the package. A wheel and its checkout have the same."""
    digest = hashlib.sha256()
    for name in sorted(file.relative_to(_PACKAGE).as_posix() for f in folders for file in (_PACKAGE / f).rglob("*.py")):
        digest.update(b"%s\0%s\0" % (name.encode(), (_PACKAGE / name).read_bytes()))
    return digest.hexdigest()[:16]
