# Moves pods off nodes that would refuse them today, and back to the nodes they prefer.
apiVersion: trimtab.dev/v1alpha1
kind: RebalancePolicy
metadata:
  name: repair
spec:
  mode: Plan
  goals:
    - repair: {preferred: true}
