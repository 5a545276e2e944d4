"""Pages and admin forms. Views only translate: they read results and call use cases."""
