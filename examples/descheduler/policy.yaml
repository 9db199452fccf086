apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
nodeSelector: pool notin (gpu,system)
maxNoOfPodsToEvictPerNode: 3
profiles:
  - name: shop
    pluginConfig:
      - name: DefaultEvictor
        args:
          minPodAge: 10m
          podProtections:
            defaultDisabled: [PodsWithLocalStorage]
            extraEnabled: [PodsWithPVC]
      - name: RemoveDuplicates
        args:
          namespaces: {exclude: [kube-system]}
      - name: LowNodeUtilization
        args:
          thresholds: {cpu: 30}
          targetThresholds: {cpu: 75}
      - name: PodLifeTime
        args: {maxPodLifeTimeSeconds: 604800}
    plugins:
      balance:
        enabled: [RemoveDuplicates, LowNodeUtilization]
      deschedule:
        enabled: [PodLifeTime]
