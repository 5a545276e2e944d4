"""The data folder and the secret key in it."""

import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

from platformdirs import user_data_path


def data_folder() -> Path:
    folder = Path(os.environ.get("KOORDWEB_DATA_DIR") or user_data_path("koordweb", appauthor=False))
    folder = folder.expanduser().absolute()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def private_file(path: Path) -> Path:
    """Creates the file, readable by its owner alone, unless it is there."""
    # Opening an existing SQLite file, even to touch it, would drop this process's locks on it.
    if not path.exists():
        path.touch(mode=0o600)
    return path


def secret_key(folder: Path) -> str:
    path = folder / "secret-key"
    if not path.exists():
        with tempfile.NamedTemporaryFile("w", dir=folder) as draft:
            draft.write(secrets.token_urlsafe(50))
            draft.flush()
            # Of several processes that start together, only one can link its key into place.
            with suppress(FileExistsError):
                os.link(draft.name, path)
    return path.read_text().strip()
