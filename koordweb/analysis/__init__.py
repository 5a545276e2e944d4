"""Stored results, and the recalculation that keeps them in step with the mirror."""
