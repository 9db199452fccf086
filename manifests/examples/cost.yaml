# A small bill without giving up availability. The autoscaler removes the emptied nodes.
apiVersion: trimtab.dev/v1alpha1
kind: RebalancePolicy
metadata:
  name: cost
spec:
  mode: Plan
  goals:
    - spread: {topologyKeys: [topology.kubernetes.io/zone]}
    - survive: {topologyKey: kubernetes.io/hostname}
    - pack:
        maxUtilization: {cpu: 90, memory: 90}
        # These two need permissions: the chart's allow.taints and allow.surge.
        hold: 15m
  execution: {surge: SingleReplicas}
