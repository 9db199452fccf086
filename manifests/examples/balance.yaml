# No node above 80% of its CPU, or more than 20 points from the mean in memory.
apiVersion: trimtab.dev/v1alpha1
kind: RebalancePolicy
metadata:
  name: balance
spec:
  mode: Plan
  goals:
    - balance: {maxUtilization: {cpu: 80}, maxDeviation: {memory: 20}}
