# Replaces pods after a week or 50 restarts, and removes Failed ones.
apiVersion: trimtab.dev/v1alpha1
kind: RebalancePolicy
metadata:
  name: retire
spec:
  mode: Plan
  goals:
    - retire: {maxAge: 168h, maxRestarts: 50}
