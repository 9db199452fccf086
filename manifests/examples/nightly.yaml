# Moves a few pods at a time, on weeknights, and only those that have a budget.
apiVersion: trimtab.dev/v1alpha1
kind: RebalancePolicy
metadata:
  name: nightly
spec:
  mode: Apply
  protect:
    also: [WithoutBudget, PersistentVolume]
  limits: {maxInFlight: 2, maxEvictionsPerNode: 5, maxEvictionsPerDay: 40}
  schedule:
    windows:
      - {start: "22:00", end: "04:00", timeZone: Europe/Berlin, days: [Mon, Tue, Wed, Thu]}
