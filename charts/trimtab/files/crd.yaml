# Written by `make manifests`; do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: rebalancepolicies.trimtab.dev
spec:
  group: trimtab.dev
  scope: Cluster
  names:
    kind: RebalancePolicy
    plural: rebalancepolicies
    singular: rebalancepolicy
    shortNames:
    - rbp
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Mode
      type: string
      jsonPath: .spec.mode
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Balanced
      type: string
      jsonPath: .status.conditions[?(@.type=="Balanced")].status
    - name: Moves
      type: integer
      jsonPath: .status.plan.evictions
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Suspended
      type: boolean
      jsonPath: .spec.suspend
      priority: 1
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Balanced")].message
      priority: 1
    schema:
      openAPIV3Schema:
        description: What a balanced cluster is, and what Trimtab may do to get there.
        type: object
        properties:
          spec:
            description: If empty, it only reports.
            default: {}
            type: object
            properties:
              mode:
                description: Plan only reports. Apply evicts.
                type: string
                enum:
                - Apply
                - Plan
                default: Plan
              suspend:
                description: Stops evictions. On a stored policy, it does so even in mid-run.
                type: boolean
                default: false
              scope:
                description: What may move. Pods outside it still count.
                type: object
                properties:
                  nodeSelector:
                    description: The nodes that pods may leave and go to.
                    type: object
                    properties:
                      matchLabels:
                        description: Labels to have.
                        type: object
                        additionalProperties:
                          type: string
                          maxLength: 63
                        maxProperties: 64
                      matchExpressions:
                        description: Tests to pass.
                        type: array
                        items:
                          type: object
                          required:
                          - key
                          - operator
                          properties:
                            key:
                              description: The label to test.
                              type: string
                              maxLength: 317
                              x-kubernetes-validations:
                              - rule: self.matches("^(([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$")
                                message: must be a label key such as topology.kubernetes.io/zone
                            operator:
                              description: The test.
                              type: string
                              enum:
                              - DoesNotExist
                              - Exists
                              - In
                              - NotIn
                            values:
                              description: For In and NotIn.
                              type: array
                              items:
                                type: string
                                maxLength: 63
                              maxItems: 1000
                          x-kubernetes-validations:
                          - rule: (has(self.values) && size(self.values) > 0) == (self.operator in ['In',
                              'NotIn'])
                            message: give values for In and NotIn, and none for Exists and DoesNotExist
                        maxItems: 64
                    default: {}
                  namespaceSelector:
                    description: The namespaces whose pods may move.
                    type: object
                    properties:
                      matchLabels:
                        description: Labels to have.
                        type: object
                        additionalProperties:
                          type: string
                          maxLength: 63
                        maxProperties: 64
                      matchExpressions:
                        description: Tests to pass.
                        type: array
                        items:
                          type: object
                          required:
                          - key
                          - operator
                          properties:
                            key:
                              description: The label to test.
                              type: string
                              maxLength: 317
                              x-kubernetes-validations:
                              - rule: self.matches("^(([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$")
                                message: must be a label key such as topology.kubernetes.io/zone
                            operator:
                              description: The test.
                              type: string
                              enum:
                              - DoesNotExist
                              - Exists
                              - In
                              - NotIn
                            values:
                              description: For In and NotIn.
                              type: array
                              items:
                                type: string
                                maxLength: 63
                              maxItems: 1000
                          x-kubernetes-validations:
                          - rule: (has(self.values) && size(self.values) > 0) == (self.operator in ['In',
                              'NotIn'])
                            message: give values for In and NotIn, and none for Exists and DoesNotExist
                        maxItems: 64
                    default: {}
                  podSelector:
                    description: The pods that may move.
                    type: object
                    properties:
                      matchLabels:
                        description: Labels to have.
                        type: object
                        additionalProperties:
                          type: string
                          maxLength: 63
                        maxProperties: 64
                      matchExpressions:
                        description: Tests to pass.
                        type: array
                        items:
                          type: object
                          required:
                          - key
                          - operator
                          properties:
                            key:
                              description: The label to test.
                              type: string
                              maxLength: 317
                              x-kubernetes-validations:
                              - rule: self.matches("^(([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$")
                                message: must be a label key such as topology.kubernetes.io/zone
                            operator:
                              description: The test.
                              type: string
                              enum:
                              - DoesNotExist
                              - Exists
                              - In
                              - NotIn
                            values:
                              description: For In and NotIn.
                              type: array
                              items:
                                type: string
                                maxLength: 63
                              maxItems: 1000
                          x-kubernetes-validations:
                          - rule: (has(self.values) && size(self.values) > 0) == (self.operator in ['In',
                              'NotIn'])
                            message: give values for In and NotIn, and none for Exists and DoesNotExist
                        maxItems: 64
                    default: {}
                default: {}
              goals:
                description: 'Ranked: a later goal never costs an earlier one.'
                type: array
                items:
                  type: object
                  properties:
                    spread:
                      description: 'Even replicas out: by their topologySpreadConstraints, then over topologyKeys.'
                      type: object
                      properties:
                        topologyKeys:
                          description: Node labels, ranked, for workloads with no constraint of their
                            own on them.
                          type: array
                          items:
                            type: string
                            maxLength: 317
                            x-kubernetes-validations:
                            - rule: self.matches("^(([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$")
                              message: must be a label key such as topology.kubernetes.io/zone
                          maxItems: 8
                          default:
                          - topology.kubernetes.io/zone
                          - kubernetes.io/hostname
                        maxSkew:
                          description: The allowed difference between domains of those keys.
                          type: integer
                          minimum: 1
                          maximum: 1000000
                          default: 1
                      x-kubernetes-validations:
                      - rule: self.topologyKeys.all(key, self.topologyKeys.exists_one(other, other ==
                          key))
                        message: topologyKeys lists a key twice; remove one
                    survive:
                      description: Keep enough replicas running when any one domain fails.
                      type: object
                      properties:
                        topologyKey:
                          description: The node label whose domains may fail.
                          type: string
                          maxLength: 317
                          x-kubernetes-validations:
                          - rule: self.matches("^(([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$")
                            message: must be a label key such as topology.kubernetes.io/zone
                          default: kubernetes.io/hostname
                        minSurvivors:
                          description: 'Replicas to keep: a count, or a percentage, which is rounded up.'
                          x-kubernetes-int-or-string: true
                          maxLength: 16
                          pattern: ^([0-9]{1,6}|(100|[0-9]{1,2})%)$
                          x-kubernetes-validations:
                          - rule: 'type(self) == int ? self >= 0 && self <= 1000000 : self < '':'' &&
                              (!self.endsWith(''%'') || size(self) <= 3 || self == ''100%'')'
                            message: must be a count, or a percentage such as 50%
                          default: 1
                    repair:
                      description: Move pods off nodes that would not take them today.
                      type: object
                      properties:
                        preferred:
                          description: Also follow preferred node and pod affinity.
                          type: boolean
                          default: false
                        ignoreTaints:
                          description: Keys of taints that running pods need not leave for.
                          type: array
                          items:
                            type: string
                            maxLength: 317
                            x-kubernetes-validations:
                            - rule: self.matches("^(([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$")
                              message: must be a label key such as topology.kubernetes.io/zone
                          maxItems: 64
                        podAffinity:
                          description: Move pods for their pod affinity, and for their preferred pod anti-affinity.
                          type: boolean
                          default: true
                    balance:
                      description: Keep each node under a ceiling, or near the mean.
                      type: object
                      properties:
                        maxUtilization:
                          description: By resource, the most of a node's allocatable to have requested.
                          type: object
                          additionalProperties:
                            type: integer
                            minimum: 1
                            maximum: 100
                          maxProperties: 16
                        maxDeviation:
                          description: By resource, how many points a node may lie from the mean.
                          type: object
                          additionalProperties:
                            type: integer
                            minimum: 1
                            maximum: 100
                          maxProperties: 16
                        maxUsage:
                          description: The most that a node's pods may use, day after day.
                          type: object
                          properties:
                            cpu:
                              description: In percent of allocatable.
                              type: integer
                              minimum: 1
                              maximum: 100
                            memory:
                              description: In percent of allocatable.
                              type: integer
                              minimum: 1
                              maximum: 100
                          x-kubernetes-validations:
                          - rule: has(self.cpu) || has(self.memory)
                            message: 'set cpu or memory, as in `maxUsage: {cpu: 80}`'
                        minHistory:
                          description: 'For maxUsage: with less measured use, requests stand in.'
                          type: string
                          maxLength: 32
                          x-kubernetes-validations:
                          - rule: "self.matches(\"^(0|(([0-9]{1,6}([.][0-9]{0,9})?|[.][0-9]{1,9})(ns|us|\xB5\
                              s|ms|s|m|h))+)$\")"
                            message: must be a duration such as 30s, 5m or 1h30m
                          default: 48h
                      x-kubernetes-validations:
                      - rule: (has(self.maxUtilization) && size(self.maxUtilization) > 0) || (has(self.maxDeviation)
                          && size(self.maxDeviation) > 0) || has(self.maxUsage)
                        message: 'set maxUtilization, maxDeviation or maxUsage, as in `maxUtilization:
                          {cpu: 70}`'
                      - rule: '!has(self.minHistory) || duration(self.minHistory) <= duration(''168h'')'
                        message: minHistory must be at most 168h, which is all that is kept
                    pack:
                      description: Empty whole nodes.
                      type: object
                      properties:
                        maxUtilization:
                          description: By resource, the percentage of allocatable to fill a node to.
                          type: object
                          additionalProperties:
                            type: integer
                            minimum: 1
                            maximum: 100
                          maxProperties: 16
                        prices:
                          description: With these, the bill counts, not the nodes.
                          type: object
                          required:
                          - label
                          - values
                          properties:
                            label:
                              description: The node label that decides the price.
                              type: string
                              maxLength: 317
                              x-kubernetes-validations:
                              - rule: self.matches("^(([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$")
                                message: must be a label key such as topology.kubernetes.io/zone
                            values:
                              description: By the label's value, in any unit.
                              type: object
                              additionalProperties:
                                type: number
                                minimum: 0
                                maximum: 1000000000
                              maxProperties: 1000
                            default:
                              description: Of other nodes. If unset, the mean of values.
                              type: number
                              minimum: 0
                              maximum: 1000000000
                          x-kubernetes-validations:
                          - rule: size(self.values) > 0
                            message: values must name a price
                        hold:
                          description: How long an emptied node keeps a PreferNoSchedule taint.
                          type: string
                          maxLength: 32
                          x-kubernetes-validations:
                          - rule: "self.matches(\"^(0|(([0-9]{1,6}([.][0-9]{0,9})?|[.][0-9]{1,9})(ns|us|\xB5\
                              s|ms|s|m|h))+)$\")"
                            message: must be a duration such as 30s, 5m or 1h30m
                          default: 0s
                        maxUsage:
                          description: How far to fill a node by its pods' use, in any hour of the day.
                          type: object
                          properties:
                            cpu:
                              description: In percent of allocatable.
                              type: integer
                              minimum: 1
                              maximum: 100
                            memory:
                              description: In percent of allocatable.
                              type: integer
                              minimum: 1
                              maximum: 100
                          x-kubernetes-validations:
                          - rule: has(self.cpu) || has(self.memory)
                            message: 'set cpu or memory, as in `maxUsage: {cpu: 80}`'
                        minHistory:
                          description: 'For maxUsage: with less measured use, requests stand in.'
                          type: string
                          maxLength: 32
                          x-kubernetes-validations:
                          - rule: "self.matches(\"^(0|(([0-9]{1,6}([.][0-9]{0,9})?|[.][0-9]{1,9})(ns|us|\xB5\
                              s|ms|s|m|h))+)$\")"
                            message: must be a duration such as 30s, 5m or 1h30m
                          default: 48h
                      x-kubernetes-validations:
                      - rule: '!has(self.minHistory) || duration(self.minHistory) <= duration(''168h'')'
                        message: minHistory must be at most 168h, which is all that is kept
                    makeRoom:
                      description: Move running pods so that Pending ones can start.
                      type: object
                      properties:
                        minPriority:
                          description: Pending pods of a lower priority are left waiting.
                          type: integer
                          minimum: -2147483648
                          maximum: 2147483647
                    retire:
                      description: Replace old, restarting or stuck pods, and remove finished ones.
                      type: object
                      properties:
                        maxAge:
                          description: Older pods are replaced.
                          type: string
                          maxLength: 32
                          x-kubernetes-validations:
                          - rule: "self.matches(\"^(0|(([0-9]{1,6}([.][0-9]{0,9})?|[.][0-9]{1,9})(ns|us|\xB5\
                              s|ms|s|m|h))+)$\")"
                            message: must be a duration such as 30s, 5m or 1h30m
                        maxRestarts:
                          description: Pods whose containers restarted more often in all are replaced.
                          type: integer
                          minimum: 0
                          maximum: 1000000
                        failed:
                          description: Whether Failed pods are removed.
                          type: boolean
                          default: true
                        matching:
                          description: A pod that passes all the fields of any one entry goes too.
                          type: array
                          items:
                            type: object
                            properties:
                              phases:
                                description: If empty, any but Succeeded and Failed.
                                type: array
                                items:
                                  type: string
                                  enum:
                                  - Failed
                                  - Pending
                                  - Running
                                  - Succeeded
                                  - Unknown
                                maxItems: 5
                              reasons:
                                description: The pod's status.reason, or why a container is waiting or
                                  has terminated.
                                type: array
                                items:
                                  type: string
                                  minLength: 1
                                  maxLength: 317
                                maxItems: 32
                              exitCodes:
                                description: Of a container that is terminated now.
                                type: array
                                items:
                                  type: integer
                                  minimum: -2147483648
                                  maximum: 2147483647
                                maxItems: 256
                              conditions:
                                description: Of the pod's status.
                                type: array
                                items:
                                  type: object
                                  properties:
                                    type:
                                      description: Such as Ready. Any, if unset.
                                      type: string
                                      minLength: 1
                                      maxLength: 317
                                    status:
                                      description: Any, if unset.
                                      type: string
                                      enum:
                                      - 'False'
                                      - 'True'
                                      - Unknown
                                    reason:
                                      description: Such as PodCompleted. Any, if unset.
                                      type: string
                                      minLength: 1
                                      maxLength: 317
                                    unchangedFor:
                                      description: The least time since it last changed.
                                      type: string
                                      maxLength: 32
                                      x-kubernetes-validations:
                                      - rule: "self.matches(\"^(0|(([0-9]{1,6}([.][0-9]{0,9})?|[.][0-9]{1,9})(ns|us|\xB5\
                                          s|ms|s|m|h))+)$\")"
                                        message: must be a duration such as 30s, 5m or 1h30m
                                  x-kubernetes-validations:
                                  - rule: has(self.type) || has(self.status) || has(self.reason) || has(self.unchangedFor)
                                    message: set type, status, reason or unchangedFor
                                maxItems: 16
                              maxAge:
                                description: Only pods that started longer ago.
                                type: string
                                maxLength: 32
                                x-kubernetes-validations:
                                - rule: "self.matches(\"^(0|(([0-9]{1,6}([.][0-9]{0,9})?|[.][0-9]{1,9})(ns|us|\xB5\
                                    s|ms|s|m|h))+)$\")"
                                  message: must be a duration such as 30s, 5m or 1h30m
                              maxRestarts:
                                description: Only pods with more restarts in all.
                                type: integer
                                minimum: 0
                                maximum: 1000000
                              initContainers:
                                description: Whether those count for reasons, exitCodes and maxRestarts.
                                type: boolean
                                default: true
                              ownerKinds:
                                description: Only pods whose own controller is one, such as ReplicaSet.
                                type: array
                                items:
                                  type: string
                                  minLength: 1
                                  maxLength: 317
                                maxItems: 32
                              excludeOwnerKinds:
                                description: No pod whose own controller is one, such as Job.
                                type: array
                                items:
                                  type: string
                                  minLength: 1
                                  maxLength: 317
                                maxItems: 32
                              namespaces:
                                description: Only pods in these.
                                type: array
                                items:
                                  type: string
                                  minLength: 1
                                  maxLength: 317
                                maxItems: 1000
                              excludeNamespaces:
                                description: No pod in these.
                                type: array
                                items:
                                  type: string
                                  minLength: 1
                                  maxLength: 317
                                maxItems: 1000
                            x-kubernetes-validations:
                            - rule: (has(self.maxAge) && duration(self.maxAge) >= duration('1s')) || has(self.maxRestarts)
                                || (has(self.reasons) && size(self.reasons) > 0) || (has(self.exitCodes)
                                && size(self.exitCodes) > 0) || ((has(self.conditions) && size(self.conditions)
                                > 0) && self.conditions.all(each, has(each.reason) || (has(each.unchangedFor)
                                && duration(each.unchangedFor) >= duration('1s')) || (has(each.status)
                                && each.status != 'True') || (has(each.type) && !(each.type in ['PodScheduled',
                                'PodReadyToStartContainers', 'Initialized', 'ContainersReady', 'Ready']))))
                                || ((has(self.phases) && size(self.phases) > 0) && !('Running' in self.phases))
                              message: it would take every replacement too; set maxAge, maxRestarts, reasons,
                                exitCodes, conditions that a healthy pod fails, or phases without Running
                          maxItems: 16
                      x-kubernetes-validations:
                      - rule: has(self.maxAge) || has(self.maxRestarts) || self.failed || (has(self.matching)
                          && size(self.matching) > 0)
                        message: 'with failed: false, set maxAge or maxRestarts, or list matching'
                      - rule: '!has(self.maxAge) || duration(self.maxAge) >= duration(''1s'')'
                        message: maxAge must be 1s or longer
                    quota:
                      description: Give each team its guaranteed share back from borrowers.
                      type: object
                      properties:
                        root:
                          description: The tree. If unset, it is read from source.
                          type: object
                          required:
                          - name
                          properties:
                            name:
                              description: Unique in the tree.
                              type: string
                              minLength: 1
                              maxLength: 253
                            min:
                              description: By resource, what is guaranteed. 0 if left out.
                              type: object
                              additionalProperties:
                                x-kubernetes-int-or-string: true
                              maxProperties: 32
                            max:
                              description: By resource, the ceiling. None if left out.
                              type: object
                              additionalProperties:
                                x-kubernetes-int-or-string: true
                              maxProperties: 32
                            namespaces:
                              description: 'Of a leaf: whose pods count.'
                              type: array
                              items:
                                type: string
                              maxItems: 1000
                            attributes:
                              description: 'resourceflavors: Kueue ResourceFlavors, with commas between.'
                              type: object
                              additionalProperties:
                                type: string
                              maxProperties: 16
                            children:
                              description: The quotas that share it.
                              type: array
                              items:
                                type: object
                                required:
                                - name
                                properties:
                                  name:
                                    description: Unique in the tree.
                                    type: string
                                    minLength: 1
                                    maxLength: 253
                                  min:
                                    description: By resource, what is guaranteed. 0 if left out.
                                    type: object
                                    additionalProperties:
                                      x-kubernetes-int-or-string: true
                                    maxProperties: 32
                                  max:
                                    description: By resource, the ceiling. None if left out.
                                    type: object
                                    additionalProperties:
                                      x-kubernetes-int-or-string: true
                                    maxProperties: 32
                                  namespaces:
                                    description: 'Of a leaf: whose pods count.'
                                    type: array
                                    items:
                                      type: string
                                    maxItems: 1000
                                  attributes:
                                    description: 'resourceflavors: Kueue ResourceFlavors, with commas
                                      between.'
                                    type: object
                                    additionalProperties:
                                      type: string
                                    maxProperties: 16
                                  children:
                                    description: The quotas that share it.
                                    type: array
                                    items:
                                      type: object
                                      required:
                                      - name
                                      properties:
                                        name:
                                          description: Unique in the tree.
                                          type: string
                                          minLength: 1
                                          maxLength: 253
                                        min:
                                          description: By resource, what is guaranteed. 0 if left out.
                                          type: object
                                          additionalProperties:
                                            x-kubernetes-int-or-string: true
                                          maxProperties: 32
                                        max:
                                          description: By resource, the ceiling. None if left out.
                                          type: object
                                          additionalProperties:
                                            x-kubernetes-int-or-string: true
                                          maxProperties: 32
                                        namespaces:
                                          description: 'Of a leaf: whose pods count.'
                                          type: array
                                          items:
                                            type: string
                                          maxItems: 1000
                                        attributes:
                                          description: 'resourceflavors: Kueue ResourceFlavors, with commas
                                            between.'
                                          type: object
                                          additionalProperties:
                                            type: string
                                          maxProperties: 16
                                        children:
                                          description: The quotas that share it.
                                          type: array
                                          items:
                                            type: object
                                            required:
                                            - name
                                            properties:
                                              name:
                                                description: Unique in the tree.
                                                type: string
                                                minLength: 1
                                                maxLength: 253
                                              min:
                                                description: By resource, what is guaranteed. 0 if left
                                                  out.
                                                type: object
                                                additionalProperties:
                                                  x-kubernetes-int-or-string: true
                                                maxProperties: 32
                                              max:
                                                description: By resource, the ceiling. None if left out.
                                                type: object
                                                additionalProperties:
                                                  x-kubernetes-int-or-string: true
                                                maxProperties: 32
                                              namespaces:
                                                description: 'Of a leaf: whose pods count.'
                                                type: array
                                                items:
                                                  type: string
                                                maxItems: 1000
                                              attributes:
                                                description: 'resourceflavors: Kueue ResourceFlavors,
                                                  with commas between.'
                                                type: object
                                                additionalProperties:
                                                  type: string
                                                maxProperties: 16
                                              children:
                                                description: The quotas that share it.
                                                type: array
                                                items:
                                                  type: object
                                                  required:
                                                  - name
                                                  properties:
                                                    name:
                                                      description: Unique in the tree.
                                                      type: string
                                                      minLength: 1
                                                      maxLength: 253
                                                    min:
                                                      description: By resource, what is guaranteed. 0
                                                        if left out.
                                                      type: object
                                                      additionalProperties:
                                                        x-kubernetes-int-or-string: true
                                                      maxProperties: 32
                                                    max:
                                                      description: By resource, the ceiling. None if left
                                                        out.
                                                      type: object
                                                      additionalProperties:
                                                        x-kubernetes-int-or-string: true
                                                      maxProperties: 32
                                                    namespaces:
                                                      description: 'Of a leaf: whose pods count.'
                                                      type: array
                                                      items:
                                                        type: string
                                                      maxItems: 1000
                                                    attributes:
                                                      description: 'resourceflavors: Kueue ResourceFlavors,
                                                        with commas between.'
                                                      type: object
                                                      additionalProperties:
                                                        type: string
                                                      maxProperties: 16
                                                    children:
                                                      description: The quotas that share it.
                                                      type: array
                                                      items:
                                                        type: object
                                                        required:
                                                        - name
                                                        properties:
                                                          name:
                                                            description: Unique in the tree.
                                                            type: string
                                                            minLength: 1
                                                            maxLength: 253
                                                          min:
                                                            description: By resource, what is guaranteed.
                                                              0 if left out.
                                                            type: object
                                                            additionalProperties:
                                                              x-kubernetes-int-or-string: true
                                                            maxProperties: 32
                                                          max:
                                                            description: By resource, the ceiling. None
                                                              if left out.
                                                            type: object
                                                            additionalProperties:
                                                              x-kubernetes-int-or-string: true
                                                            maxProperties: 32
                                                          namespaces:
                                                            description: 'Of a leaf: whose pods count.'
                                                            type: array
                                                            items:
                                                              type: string
                                                            maxItems: 1000
                                                          attributes:
                                                            description: 'resourceflavors: Kueue ResourceFlavors,
                                                              with commas between.'
                                                            type: object
                                                            additionalProperties:
                                                              type: string
                                                            maxProperties: 16
                                                          children:
                                                            description: The quotas that share it.
                                                            type: array
                                                            items:
                                                              type: object
                                                            maxItems: 0
                                                      maxItems: 1000
                                                maxItems: 1000
                                          maxItems: 1000
                                    maxItems: 1000
                              maxItems: 1000
                        source:
                          description: The kind of object to read. Auto takes the first of the two that
                            there is any of.
                          type: string
                          enum:
                          - Auto
                          - ElasticQuota
                          - ElasticQuotaTree
                          default: Auto
                        enforceMax:
                          description: Whether the operator holds new pods at the ceilings.
                          type: boolean
                          default: false
                      x-kubernetes-validations:
                      - rule: '!has(self.root) || self.source == ''Auto'''
                        message: give root or source, not both
                    drain:
                      description: Cordon and empty some nodes, and report drains that are stuck.
                      type: object
                      properties:
                        nodeSelector:
                          description: The nodes to drain. An empty selector selects none.
                          type: object
                          properties:
                            matchLabels:
                              description: Labels to have.
                              type: object
                              additionalProperties:
                                type: string
                                maxLength: 63
                              maxProperties: 64
                            matchExpressions:
                              description: Tests to pass.
                              type: array
                              items:
                                type: object
                                required:
                                - key
                                - operator
                                properties:
                                  key:
                                    description: The label to test.
                                    type: string
                                    maxLength: 317
                                    x-kubernetes-validations:
                                    - rule: self.matches("^(([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$")
                                      message: must be a label key such as topology.kubernetes.io/zone
                                  operator:
                                    description: The test.
                                    type: string
                                    enum:
                                    - DoesNotExist
                                    - Exists
                                    - In
                                    - NotIn
                                  values:
                                    description: For In and NotIn.
                                    type: array
                                    items:
                                      type: string
                                      maxLength: 63
                                    maxItems: 1000
                                x-kubernetes-validations:
                                - rule: (has(self.values) && size(self.values) > 0) == (self.operator
                                    in ['In', 'NotIn'])
                                  message: give values for In and NotIn, and none for Exists and DoesNotExist
                              maxItems: 64
                          default: {}
                        nodes:
                          description: More nodes to drain, by name.
                          type: array
                          items:
                            type: string
                            minLength: 1
                            maxLength: 253
                          maxItems: 15000
                        maxNodes:
                          description: How many are drained at a time. 0 drains all at once, and none
                            unless all can be.
                          type: integer
                          minimum: 0
                          maximum: 1000000
                          default: 3
                        leave:
                          description: Pods that stay, and do not keep their node from a drain.
                          type: array
                          items:
                            type: string
                            enum:
                            - Job
                            - Protected
                            - Trimtab
                            - Unmanaged
                          maxItems: 8
                          default:
                          - Job
                          - Trimtab
                        allow:
                          description: Protections to lift on these nodes alone.
                          type: array
                          items:
                            type: string
                            enum:
                            - FewReplicas
                            - Gang
                            - Job
                            - LocalStorage
                            - OtherScheduler
                            - OutOfScope
                            - Priority
                            - Rollout
                            - SingleReplica
                            - SystemCritical
                          maxItems: 16
                        freeStuck:
                          description: Whether to surge the pods whose budget holds up another tool's
                            drain.
                          type: boolean
                          default: false
                  x-kubernetes-validations:
                  - rule: '[has(self.spread), has(self.survive), has(self.repair), has(self.balance),
                      has(self.pack), has(self.makeRoom), has(self.retire), has(self.quota), has(self.drain)].filter(named,
                      named).size() == 1'
                    message: 'name exactly one goal, as in `- spread: {}`'
                maxItems: 16
                default:
                - repair:
                    preferred: false
                    ignoreTaints: []
                    podAffinity: true
                - spread:
                    topologyKeys:
                    - topology.kubernetes.io/zone
                    - kubernetes.io/hostname
                    maxSkew: 1
              protect:
                description: Which pods stay where they are.
                type: object
                properties:
                  minPodAge:
                    description: Younger pods stay.
                    type: string
                    maxLength: 32
                    x-kubernetes-validations:
                    - rule: "self.matches(\"^(0|(([0-9]{1,6}([.][0-9]{0,9})?|[.][0-9]{1,9})(ns|us|\xB5\
                        s|ms|s|m|h))+)$\")"
                      message: must be a duration such as 30s, 5m or 1h30m
                    default: 5m
                  allow:
                    description: Protections to lift.
                    type: array
                    items:
                      type: string
                      enum:
                      - Gang
                      - Job
                      - LocalStorage
                      - OtherScheduler
                      - SingleReplica
                      - SystemCritical
                    maxItems: 16
                  also:
                    description: Protections to add.
                    type: array
                    items:
                      type: string
                      enum:
                      - AddedToleration
                      - EvictAnnotation
                      - MeshVolume
                      - PersistentVolume
                      - ResourceClaim
                      - SchedulerProfile
                      - WithoutBudget
                    maxItems: 16
                  disposableVolumes:
                    description: Names of local volumes that a move may discard. * stands for any text.
                    type: array
                    items:
                      type: string
                      maxLength: 63
                      x-kubernetes-validations:
                      - rule: self.matches("^([-a-z0-9*]+)$")
                        message: must be a volume's name such as tmp or cache-*
                    maxItems: 256
                  priorityThreshold:
                    description: Pods of this priority or a higher one stay.
                    type: integer
                    minimum: -2147483648
                    maximum: 2147483647
                  priorityClassThreshold:
                    description: The same, by a PriorityClass. While no pod has that class, every pod
                      stays.
                    type: string
                    minLength: 1
                    maxLength: 253
                  minReplicas:
                    description: Workloads with fewer replicas stay.
                    type: integer
                    minimum: 0
                    maximum: 1000000
                default: {}
              limits:
                description: How much may be done, and how fast.
                type: object
                properties:
                  maxEvictions:
                    description: The most evictions in one run.
                    type: integer
                    minimum: 0
                    maximum: 1000000
                    default: 50
                  maxEvictionsPerNode:
                    description: The most from one node in a run.
                    type: integer
                    minimum: 0
                    maximum: 1000000
                  maxEvictionsPerNamespace:
                    description: The most in one namespace in a run.
                    type: integer
                    minimum: 0
                    maximum: 1000000
                  maxEvictionsPerDay:
                    description: The most in any 24 hours.
                    type: integer
                    minimum: 0
                    maximum: 1000000
                  maxInFlight:
                    description: The most at one time. A swap needs 2.
                    type: integer
                    minimum: 1
                    maximum: 1000000
                    default: 10
                  maxUnhealthyNodesPercent:
                    description: Nothing is evicted while a larger share of nodes is not Ready, cordoned
                      or going.
                    type: integer
                    minimum: 0
                    maximum: 100
                    default: 25
                  maxPlanningTime:
                    description: How long to plan before the best plan so far is taken.
                    type: string
                    maxLength: 32
                    x-kubernetes-validations:
                    - rule: "self.matches(\"^(0|(([0-9]{1,6}([.][0-9]{0,9})?|[.][0-9]{1,9})(ns|us|\xB5\
                        s|ms|s|m|h))+)$\")"
                      message: must be a duration such as 30s, 5m or 1h30m
                    default: 60s
                default: {}
              execution:
                description: How moves are made.
                type: object
                properties:
                  steering:
                    description: Nominate sends each replacement to its planned node. Auto does so if
                      it can. Taint needs no webhook, and only keeps replacements off the nodes being
                      relieved.
                    type: string
                    enum:
                    - Auto
                    - Nominate
                    - None
                    - Taint
                    default: Auto
                  surge:
                    description: For which Deployments the replacement is Ready before the old pod is
                      evicted. WhenNeeded means single replicas, and others that cannot spare a pod.
                    type: string
                    enum:
                    - Always
                    - Never
                    - SingleReplicas
                    - WhenNeeded
                    default: Never
                  readyTimeout:
                    description: How long a replacement may take to turn Ready, before minReadySeconds.
                    type: string
                    maxLength: 32
                    x-kubernetes-validations:
                    - rule: "self.matches(\"^(0|(([0-9]{1,6}([.][0-9]{0,9})?|[.][0-9]{1,9})(ns|us|\xB5\
                        s|ms|s|m|h))+)$\")"
                      message: must be a duration such as 30s, 5m or 1h30m
                    default: 5m
                default: {}
              schedule:
                description: When cycles run and may evict.
                type: object
                properties:
                  interval:
                    description: The operator's longest pause between cycles.
                    type: string
                    maxLength: 32
                    x-kubernetes-validations:
                    - rule: "self.matches(\"^(0|(([0-9]{1,6}([.][0-9]{0,9})?|[.][0-9]{1,9})(ns|us|\xB5\
                        s|ms|s|m|h))+)$\")"
                      message: must be a duration such as 30s, 5m or 1h30m
                    default: 10m
                  settle:
                    description: How long the operator lets a change come to rest.
                    type: string
                    maxLength: 32
                    x-kubernetes-validations:
                    - rule: "self.matches(\"^(0|(([0-9]{1,6}([.][0-9]{0,9})?|[.][0-9]{1,9})(ns|us|\xB5\
                        s|ms|s|m|h))+)$\")"
                      message: must be a duration such as 30s, 5m or 1h30m
                    default: 1m
                  windows:
                    description: Moves start only within one of these; always if empty.
                    type: array
                    items:
                      type: object
                      required:
                      - start
                      - end
                      properties:
                        start:
                          description: When it opens, as HH:MM.
                          type: string
                          maxLength: 16
                          x-kubernetes-validations:
                          - rule: self.matches("^(([01][0-9]|2[0-3]):[0-5][0-9]|24:00)$")
                            message: must be a time such as 04:00 or 22:30
                        end:
                          description: When it closes; on the next day if that is before start.
                          type: string
                          maxLength: 16
                          x-kubernetes-validations:
                          - rule: self.matches("^(([01][0-9]|2[0-3]):[0-5][0-9]|24:00)$")
                            message: must be a time such as 04:00 or 22:30
                        timeZone:
                          description: An IANA name, such as Europe/Berlin.
                          type: string
                          maxLength: 64
                          x-kubernetes-validations:
                          - rule: self.matches("^([A-Za-z][-+A-Za-z0-9_/]*)$") && timestamp('2000-01-01T00:00:00Z').getHours(self)
                              >= 0
                            message: must be an IANA time zone such as Europe/Berlin
                          default: UTC
                        days:
                          description: The days on which it opens; all if empty.
                          type: array
                          items:
                            type: string
                            enum:
                            - Fri
                            - Mon
                            - Sat
                            - Sun
                            - Thu
                            - Tue
                            - Wed
                          maxItems: 7
                      x-kubernetes-validations:
                      - rule: self.start != self.end
                        message: start and end must differ; for a whole day write 00:00 and 24:00
                    maxItems: 32
                x-kubernetes-validations:
                - rule: '!has(self.interval) || duration(self.interval) >= duration(''1s'')'
                  message: interval must be 1s or longer
                default: {}
              known:
                description: Adds to what Trimtab knows of other software.
                type: object
                properties:
                  replicatedOwners:
                    description: As Kind.group, owners that replace any one pod, and come to no harm by
                      it.
                    type: array
                    items:
                      type: string
                      maxLength: 317
                      x-kubernetes-validations:
                      - rule: self.matches("^([A-Z*][A-Za-z0-9*]*[.][-a-z0-9.*]+)$")
                        message: must be a Kind.group such as CloneSet.apps.kruise.io
                    maxItems: 64
                  protectedOwners:
                    description: As Kind.group, owners whose pods stay.
                    type: array
                    items:
                      type: string
                      maxLength: 317
                      x-kubernetes-validations:
                      - rule: self.matches("^([A-Z*][A-Za-z0-9*]*[.][-a-z0-9.*]+)$")
                        message: must be a Kind.group such as CloneSet.apps.kruise.io
                    maxItems: 64
                  transientTaints:
                    description: Keys of taints that close a node for a while, and are no reason to leave
                      it.
                    type: array
                    items:
                      type: string
                      maxLength: 317
                      x-kubernetes-validations:
                      - rule: self.matches("^([-A-Za-z0-9_./*]+)$")
                        message: must be a taint's key such as example.com/warming-up
                    maxItems: 64
                  schedulers:
                    description: Names of schedulers with the default filters that honour a nomination.
                    type: array
                    items:
                      type: string
                      minLength: 1
                      maxLength: 253
                    maxItems: 64
                default: {}
              rules:
                description: How far teams speak for their own pods.
                type: object
                properties:
                  enabled:
                    description: Whether RebalanceRules count at all.
                    type: boolean
                    default: true
                  consent:
                    description: What a rule may allow for its own pods, beyond this policy.
                    type: array
                    items:
                      type: string
                      enum:
                      - DisposableVolumes
                      - Surge
                    maxItems: 8
                default: {}
            x-kubernetes-validations:
            - rule: '!has(self.goals) || self.goals.filter(goal, has(goal.pack)).size() < 2'
              message: goals lists pack twice; remove one
            - rule: '!has(self.goals) || self.goals.filter(goal, has(goal.makeRoom)).size() < 2'
              message: goals lists makeRoom twice; remove one
            - rule: '!has(self.goals) || self.goals.filter(goal, has(goal.retire)).size() < 2'
              message: goals lists retire twice; remove one
            - rule: '!has(self.goals) || self.goals.filter(goal, has(goal.quota)).size() < 2'
              message: goals lists quota twice; remove one
            - rule: '!has(self.goals) || self.goals.filter(goal, has(goal.drain)).size() < 2'
              message: goals lists drain twice; remove one
            - rule: '!has(self.goals) || !self.goals.exists(goal, has(goal.pack)) || !self.goals.exists(goal,
                has(goal.balance) && (has(goal.balance.maxDeviation) && size(goal.balance.maxDeviation)
                > 0))'
              message: balance.maxDeviation would refill the nodes that pack empties; use balance.maxUtilization
            - rule: '!has(self.goals) || self.goals.all(goal, !has(goal.retire) || !has(goal.retire.maxAge)
                || duration(goal.retire.maxAge) >= duration(self.protect.minPodAge))'
              message: retire.maxAge must not be shorter than protect.minPodAge
            - rule: '!has(self.goals) || self.execution.surge in [''WhenNeeded'', ''Always''] || !self.goals.exists(goal,
                has(goal.drain) && goal.drain.freeStuck)'
              message: 'drain.freeStuck needs execution.surge: WhenNeeded'
          status:
            description: What the last cycle found.
            default: {}
            type: object
            properties:
              observedGeneration:
                description: The generation of the last finished cycle.
                type: integer
                default: -1
              conditions:
                description: The state of the policy.
                type: array
                items:
                  type: object
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                  - observedGeneration
                  properties:
                    type:
                      description: Such as Ready, Balanced, Reconciling, Stalled, BreakerOpen or Steering.
                      type: string
                    status:
                      description: Whether it holds.
                      type: string
                      enum:
                      - 'False'
                      - 'True'
                      - Unknown
                    reason:
                      description: Why, in one stable CamelCase word.
                      type: string
                    message:
                      description: The details, for people.
                      type: string
                    lastTransitionTime:
                      description: When status last changed.
                      type: string
                      format: date-time
                    observedGeneration:
                      description: The generation that this is about.
                      type: integer
                maxItems: 16
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - type
              lastHandledRequestedAt:
                description: The trimtab.dev/requestedAt annotation that the last cycle answered.
                type: string
              lastCycleTime:
                description: When the last cycle ended.
                type: string
                format: date-time
              goals:
                description: The goals' scores, in rank order.
                type: array
                items:
                  type: object
                  required:
                  - name
                  - score
                  - plannedScore
                  properties:
                    name:
                      description: The goal.
                      type: string
                    score:
                      description: How far the cluster is from it; 0 is met.
                      type: integer
                    plannedScore:
                      description: The score once the plan is carried out.
                      type: integer
                maxItems: 16
              plan:
                description: What there is to do.
                type: object
                required:
                - evictions
                - waves
                - lowerBound
                - optimal
                - cutShort
                - moves
                - unmet
                properties:
                  evictions:
                    description: The number of moves.
                    type: integer
                  waves:
                    description: The number of waves.
                    type: integer
                  lowerBound:
                    description: No plan that does as well has fewer evictions.
                    type: integer
                  optimal:
                    description: Whether the plan is proved to be the best.
                    type: boolean
                  cutShort:
                    description: What kept it from going further.
                    type: array
                    items:
                      type: string
                    maxItems: 8
                  moves:
                    description: The first moves.
                    type: array
                    items:
                      type: object
                      required:
                      - wave
                      - pod
                      - from
                      - to
                      - reason
                      properties:
                        wave:
                          description: Moves of one wave are made together.
                          type: integer
                        pod:
                          description: As namespace/name.
                          type: string
                        from:
                          description: The pod's node.
                          type: string
                        to:
                          description: The node for its replacement; empty if it gets none.
                          type: string
                        reason:
                          description: What the move buys.
                          type: string
                        discards:
                          description: The volumes that it loses.
                          type: array
                          items:
                            type: string
                          maxItems: 20
                    maxItems: 20
                  unmet:
                    description: The first rules that it leaves unmet.
                    type: array
                    items:
                      type: object
                      required:
                      - workload
                      - topologyKey
                      - obstacles
                      properties:
                        workload:
                          description: As namespace/kind/name, or node/name.
                          type: string
                        topologyKey:
                          description: The key of the rule's domains, if it has any.
                          type: string
                        obstacles:
                          description: What is in the way.
                          type: array
                          items:
                            type: string
                          maxItems: 3
                    maxItems: 20
                  cordons:
                    description: The first nodes that it cordons.
                    type: array
                    items:
                      type: string
                    maxItems: 20
              refusals:
                description: Pods that must stay.
                type: array
                items:
                  type: object
                  required:
                  - reason
                  - pods
                  - examples
                  properties:
                    reason:
                      description: The protection.
                      type: string
                    pods:
                      description: How many pods it holds.
                      type: integer
                    examples:
                      description: Some of them, with details.
                      type: array
                      items:
                        type: string
                      maxItems: 3
                maxItems: 64
              lastRun:
                description: The last cycle that was to evict.
                type: object
                required:
                - startTime
                - endTime
                - ending
                - message
                - steering
                - evictions
                - landedAsPlanned
                - results
                properties:
                  startTime:
                    description: When it began.
                    type: string
                    format: date-time
                  endTime:
                    description: When it ended.
                    type: string
                    format: date-time
                  ending:
                    description: Completed, Stopped or Failed.
                    type: string
                  message:
                    description: The details, for people.
                    type: string
                  steering:
                    description: Nominate, Taint or None.
                    type: string
                  evictions:
                    description: Pods evicted.
                    type: integer
                  landedAsPlanned:
                    description: Replacements available on their planned node.
                    type: integer
                  results:
                    description: By workload, trouble first.
                    type: array
                    items:
                      type: object
                      required:
                      - workload
                      - result
                      - count
                      properties:
                        workload:
                          description: As namespace/kind/name.
                          type: string
                        result:
                          description: Such as Landed, Missed, NotReady or Refused.
                          type: string
                        count:
                          description: The number of moves that ended so.
                          type: integer
                    maxItems: 100
                  planned:
                    description: The moves that it made, and those that it skipped.
                    type: integer
                  skipped:
                    description: Planned moves that were not made.
                    type: integer
                    default: 0
                  fellShort:
                    description: Whether it had work that it left undone.
                    type: boolean
                    default: false
                  skipReasons:
                    description: The commonest, with the needless last.
                    type: array
                    items:
                      type: object
                      required:
                      - message
                      - moves
                      - needless
                      properties:
                        message:
                          description: Why the moves were not made.
                          type: string
                        moves:
                          description: How many they are.
                          type: integer
                        needless:
                          description: Whether the cluster changed so that nothing was lost.
                          type: boolean
                    maxItems: 5
              evictionsLastDay:
                description: By this policy, in the last 24 hours.
                type: integer
              backOffs:
                description: Workloads left alone after a miss.
                type: array
                items:
                  type: object
                  required:
                  - workload
                  - until
                  - cause
                  properties:
                    workload:
                      description: As namespace/kind/name.
                      type: string
                    until:
                      description: When it may be moved again.
                      type: string
                      format: date-time
                    cause:
                      description: What went wrong.
                      type: string
                maxItems: 20
              quotas:
                description: Each before its children.
                type: array
                items:
                  type: object
                  required:
                  - name
                  - parent
                  - min
                  - used
                  - borrowed
                  - max
                  - pending
                  properties:
                    name:
                      description: The quota.
                      type: string
                    parent:
                      description: Empty for the root.
                      type: string
                    min:
                      description: By resource, what is guaranteed.
                      type: object
                      additionalProperties:
                        type: string
                    used:
                      description: The requests of its pods that have a node.
                      type: object
                      additionalProperties:
                        type: string
                    borrowed:
                      description: How much of that is above min.
                      type: object
                      additionalProperties:
                        type: string
                    max:
                      description: The ceiling.
                      type: object
                      additionalProperties:
                        type: string
                    pending:
                      description: Its pods that are Pending or held.
                      type: integer
                maxItems: 200
