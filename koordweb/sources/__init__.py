"""Where objects come from: a live cluster, a dump file or the demo."""
