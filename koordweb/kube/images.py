"""Image names. Scoring only compares them, so a short digest is kept in their place."""

from functools import lru_cache
from hashlib import blake2b


@lru_cache(maxsize=16384)
def image_digest(name: str) -> str:
    """A name without a tag means `latest`. A digest stays as it is."""
    if not name or name.startswith("#"):
        return name
    tagged = name if ":" in name.rpartition("/")[2] else f"{name}:latest"
    return "#" + blake2b(tagged.encode(errors="replace"), digest_size=6).hexdigest()
