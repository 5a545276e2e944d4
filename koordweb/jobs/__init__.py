"""Background work as database rows, so that it outlives any worker and any broker."""
