"""Elastic quotas. A reclaim removes pods for good, so it is planned apart from the other goals."""
