# Reports what would even every workload out over zones and nodes. Evicts nothing.
apiVersion: trimtab.dev/v1alpha1
kind: RebalancePolicy
metadata:
  name: default
spec:
  mode: Plan
