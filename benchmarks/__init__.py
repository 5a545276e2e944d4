"""Speed and memory at scale, each beside a peer that is measured in the same run. See docs/performance.md."""
