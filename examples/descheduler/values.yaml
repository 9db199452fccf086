# Values for a release of the descheduler's chart that still uses v1alpha1.
schedule: "*/15 * * * *"
cmdOptions:
  v: 2
deschedulerPolicy:
  ignorePvcPods: true
  strategies:
    LowNodeUtilization:
      enabled: false
    RemoveFailedPods:
      enabled: true
      params:
        failedPods: {excludeOwnerKinds: [Job]}
