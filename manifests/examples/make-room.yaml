# Defragments so that large Pending pods start. Placeholders below priority 0 keep waiting.
apiVersion: trimtab.dev/v1alpha1
kind: RebalancePolicy
metadata:
  name: make-room
spec:
  mode: Plan
  goals:
    - makeRoom: {minPriority: 0}
