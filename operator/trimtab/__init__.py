"""Rebalances a Kubernetes cluster with the fewest evictions."""
