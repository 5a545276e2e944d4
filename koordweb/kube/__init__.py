"""Kubernetes and Koordinator vocabulary: slim objects, quantities, CPU lists, selectors and annotations."""
