"""From cycles to explanations: causes, nearest nodes and the scheduler's message."""
