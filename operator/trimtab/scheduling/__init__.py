"""What kube-scheduler would decide, worked out from a snapshot."""
