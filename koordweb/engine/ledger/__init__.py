"""What is known of one node: allocatable, residents, Reservations, CPU sets, and batch and mid resources."""
