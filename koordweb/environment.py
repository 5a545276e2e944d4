"""The data folder, the secret key in it, and numbers from the environment."""

import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

from django.core.exceptions import ImproperlyConfigured
from platformdirs import user_data_path


def whole_number(variable: str, default: int, lowest: int = 0, highest: int = 10**9) -> int:
    text = os.environ.get(variable, "").strip() or str(default)
    if not text.isdecimal() or not lowest <= int(text) <= highest:
        raise ImproperlyConfigured(f"{variable} must be a whole number from {lowest} to {highest}, not {text!r}.")
    return int(text)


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
