"""What is known of one node: allocatable, pods, Reservations, CPU sets, and batch and mid resources."""
