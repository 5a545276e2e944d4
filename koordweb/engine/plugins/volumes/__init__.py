"""The four plugins that judge a pod by its volumes."""
