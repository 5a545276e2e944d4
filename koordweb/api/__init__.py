"""The REST API. Views only translate: they read results and call use cases."""
