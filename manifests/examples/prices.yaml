# Empties the dearest nodes first.
apiVersion: trimtab.dev/v1alpha1
kind: RebalancePolicy
metadata:
  name: prices
spec:
  mode: Plan
  goals:
    - pack:
        maxUtilization: {cpu: 90, memory: 90}
        prices:
          label: node.kubernetes.io/instance-type
          values: {m7i.2xlarge: 0.40, c7i.2xlarge: 0.36, r7i.2xlarge: 0.53}
