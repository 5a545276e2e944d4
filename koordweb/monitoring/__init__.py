"""What machines ask: probes, and metrics for Prometheus."""
