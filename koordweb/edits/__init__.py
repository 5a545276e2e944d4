"""Changing the two node annotations that reserve resources and CPUs."""
