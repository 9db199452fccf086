# Reports what would repair misplaced pods and even every workload out. Evicts nothing.
apiVersion: trimtab.dev/v1alpha1
kind: RebalancePolicy
metadata:
  name: default
spec:
  mode: Plan
