from django.dispatch import Signal

mirror_changed = Signal()
"""Sent with `cluster`, inside the transaction that changed what is known of it."""
