apiVersion: trimtab.dev/v1alpha1
kind: RebalancePolicy
metadata:
  name: default
spec:
  mode: Plan # Apply lets `trimtab run` evict.
  goals:
    - repair: {}
    - spread:
        topologyKeys: [topology.kubernetes.io/zone, kubernetes.io/hostname]
        maxSkew: 1
  protect:
    minPodAge: 5m
  limits:
    maxEvictions: 50
    maxInFlight: 10
