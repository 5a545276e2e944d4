"""`ClusterState`, its indexes, and what spans nodes: gangs, quotas and pods by selector."""
