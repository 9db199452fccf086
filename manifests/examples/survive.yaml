# Moves only what it takes for half of each workload to outlive any zone, and one replica any node.
apiVersion: trimtab.dev/v1alpha1
kind: RebalancePolicy
metadata:
  name: survive
spec:
  mode: Plan
  goals:
    - survive: {topologyKey: topology.kubernetes.io/zone, minSurvivors: 50%}
    - survive: {topologyKey: kubernetes.io/hostname, minSurvivors: 1}
