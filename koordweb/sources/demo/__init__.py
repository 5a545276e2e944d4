"""A generated cluster, served as API objects so that it goes through the same pipeline as a live one."""
