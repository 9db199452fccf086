# Keeps the topologySpreadConstraints of labelled namespaces, and imposes nothing else.
apiVersion: trimtab.dev/v1alpha1
kind: RebalancePolicy
metadata:
  name: own-constraints
spec:
  mode: Apply
  scope:
    namespaceSelector:
      matchLabels: {rebalance: "true"}
  goals:
    - spread: {topologyKeys: []}
