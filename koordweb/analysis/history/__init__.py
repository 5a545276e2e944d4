"""What changed: cluster totals over time, each node's batch changes, and pods that were pending."""
