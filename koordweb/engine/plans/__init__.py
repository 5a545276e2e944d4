"""Plans: the moves that start a job, and the nodes to add or give back."""
