apiVersion: v2
name: trimtab
description: Rebalances a Kubernetes cluster with the fewest evictions
type: application
version: 0.1.0
appVersion: "0.1.0"
# Scheduling gates and webhook match conditions are stable from here on.
kubeVersion: ">=1.30.0-0"
