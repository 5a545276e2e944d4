from django.db import models


class SealedRow(models.Model):
    """What a form did, or what was typed into it, for a while. `koordweb.web.sealed` reads and writes it."""

    key = models.CharField(max_length=64, unique=True)
    pool = models.CharField(max_length=40, db_index=True)
    content = models.BinaryField(default=b"")
    expires_at = models.DateTimeField(db_index=True)

    def __str__(self) -> str:
        return self.key
