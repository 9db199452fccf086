# Three zones shrank to one node and grew back. Every replica is still on the survivor.
apiVersion: v1
kind: List
items:
- apiVersion: v1
  kind: Node
  metadata:
    name: node-a
    labels: {kubernetes.io/hostname: node-a, topology.kubernetes.io/zone: a}
  status:
    allocatable: {cpu: '8', memory: 32Gi, pods: '110'}
    conditions:
    - {type: Ready, status: 'True'}
- apiVersion: v1
  kind: Node
  metadata:
    name: node-b
    labels: {kubernetes.io/hostname: node-b, topology.kubernetes.io/zone: b}
  status:
    allocatable: {cpu: '8', memory: 32Gi, pods: '110'}
    conditions:
    - {type: Ready, status: 'True'}
- apiVersion: v1
  kind: Node
  metadata:
    name: node-c
    labels: {kubernetes.io/hostname: node-c, topology.kubernetes.io/zone: c}
  status:
    allocatable: {cpu: '8', memory: 32Gi, pods: '110'}
    conditions:
    - {type: Ready, status: 'True'}
- apiVersion: v1
  kind: Namespace
  metadata: {name: shop}
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: orders, namespace: shop, uid: shop-Deployment-orders, generation: 1}
  spec:
    template:
      metadata:
        labels: {app: orders}
      spec:
        containers:
        - name: main
          image: app:1
          resources:
            requests: {cpu: '0.5', memory: 256Mi}
    replicas: 3
    selector:
      matchLabels: {app: orders}
  status: {observedGeneration: 1}
- apiVersion: apps/v1
  kind: ReplicaSet
  metadata:
    name: orders-1
    namespace: shop
    ownerReferences:
    - {apiVersion: apps/v1, kind: Deployment, name: orders, uid: shop-Deployment-orders, controller: true}
    uid: shop-ReplicaSet-orders-1
    generation: 1
  spec:
    template:
      metadata:
        labels: {app: orders}
      spec:
        containers:
        - name: main
          image: app:1
          resources:
            requests: {cpu: '0.5', memory: 256Mi}
    replicas: 3
    selector:
      matchLabels: {app: orders}
  status: {observedGeneration: 1}
- apiVersion: v1
  kind: Pod
  metadata:
    name: orders-0
    labels: {app: orders}
    namespace: shop
    uid: shop-orders-0
    ownerReferences:
    - {apiVersion: apps/v1, kind: ReplicaSet, name: orders-1, uid: shop-ReplicaSet-orders-1, controller: true}
  spec:
    containers:
    - name: main
      image: app:1
      resources:
        requests: {cpu: '0.5', memory: 256Mi}
    nodeName: node-a
  status:
    phase: Running
    startTime: '2026-01-01T00:00:00Z'
    conditions:
    - {type: Ready, status: 'True', lastTransitionTime: '2026-01-01T00:00:00Z'}
- apiVersion: v1
  kind: Pod
  metadata:
    name: orders-1
    labels: {app: orders}
    namespace: shop
    uid: shop-orders-1
    ownerReferences:
    - {apiVersion: apps/v1, kind: ReplicaSet, name: orders-1, uid: shop-ReplicaSet-orders-1, controller: true}
  spec:
    containers:
    - name: main
      image: app:1
      resources:
        requests: {cpu: '0.5', memory: 256Mi}
    nodeName: node-a
  status:
    phase: Running
    startTime: '2026-01-01T00:00:00Z'
    conditions:
    - {type: Ready, status: 'True', lastTransitionTime: '2026-01-01T00:00:00Z'}
- apiVersion: v1
  kind: Pod
  metadata:
    name: orders-2
    labels: {app: orders}
    namespace: shop
    uid: shop-orders-2
    ownerReferences:
    - {apiVersion: apps/v1, kind: ReplicaSet, name: orders-1, uid: shop-ReplicaSet-orders-1, controller: true}
  spec:
    containers:
    - name: main
      image: app:1
      resources:
        requests: {cpu: '0.5', memory: 256Mi}
    nodeName: node-a
  status:
    phase: Running
    startTime: '2026-01-01T00:00:00Z'
    conditions:
    - {type: Ready, status: 'True', lastTransitionTime: '2026-01-01T00:00:00Z'}
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: payment, namespace: shop, uid: shop-Deployment-payment, generation: 1}
  spec:
    template:
      metadata:
        labels: {app: payment}
      spec:
        containers:
        - name: main
          image: app:1
          resources:
            requests: {cpu: '0.5', memory: 256Mi}
    replicas: 3
    selector:
      matchLabels: {app: payment}
  status: {observedGeneration: 1}
- apiVersion: apps/v1
  kind: ReplicaSet
  metadata:
    name: payment-1
    namespace: shop
    ownerReferences:
    - {apiVersion: apps/v1, kind: Deployment, name: payment, uid: shop-Deployment-payment, controller: true}
    uid: shop-ReplicaSet-payment-1
    generation: 1
  spec:
    template:
      metadata:
        labels: {app: payment}
      spec:
        containers:
        - name: main
          image: app:1
          resources:
            requests: {cpu: '0.5', memory: 256Mi}
    replicas: 3
    selector:
      matchLabels: {app: payment}
  status: {observedGeneration: 1}
- apiVersion: v1
  kind: Pod
  metadata:
    name: payment-0
    labels: {app: payment}
    namespace: shop
    uid: shop-payment-0
    ownerReferences:
    - {apiVersion: apps/v1, kind: ReplicaSet, name: payment-1, uid: shop-ReplicaSet-payment-1, controller: true}
  spec:
    containers:
    - name: main
      image: app:1
      resources:
        requests: {cpu: '0.5', memory: 256Mi}
    nodeName: node-a
  status:
    phase: Running
    startTime: '2026-01-01T00:00:00Z'
    conditions:
    - {type: Ready, status: 'True', lastTransitionTime: '2026-01-01T00:00:00Z'}
- apiVersion: v1
  kind: Pod
  metadata:
    name: payment-1
    labels: {app: payment}
    namespace: shop
    uid: shop-payment-1
    ownerReferences:
    - {apiVersion: apps/v1, kind: ReplicaSet, name: payment-1, uid: shop-ReplicaSet-payment-1, controller: true}
  spec:
    containers:
    - name: main
      image: app:1
      resources:
        requests: {cpu: '0.5', memory: 256Mi}
    nodeName: node-a
  status:
    phase: Running
    startTime: '2026-01-01T00:00:00Z'
    conditions:
    - {type: Ready, status: 'True', lastTransitionTime: '2026-01-01T00:00:00Z'}
- apiVersion: v1
  kind: Pod
  metadata:
    name: payment-2
    labels: {app: payment}
    namespace: shop
    uid: shop-payment-2
    ownerReferences:
    - {apiVersion: apps/v1, kind: ReplicaSet, name: payment-1, uid: shop-ReplicaSet-payment-1, controller: true}
  spec:
    containers:
    - name: main
      image: app:1
      resources:
        requests: {cpu: '0.5', memory: 256Mi}
    nodeName: node-a
  status:
    phase: Running
    startTime: '2026-01-01T00:00:00Z'
    conditions:
    - {type: Ready, status: 'True', lastTransitionTime: '2026-01-01T00:00:00Z'}
- apiVersion: policy/v1
  kind: PodDisruptionBudget
  metadata: {name: payment, namespace: shop, uid: shop-PodDisruptionBudget-payment, generation: 1}
  spec:
    selector:
      matchLabels: {app: payment}
    maxUnavailable: 1
  status: {disruptionsAllowed: 1, observedGeneration: 1}
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: shipping, namespace: shop, uid: shop-Deployment-shipping, generation: 1}
  spec:
    template:
      metadata:
        labels: {app: shipping}
      spec:
        containers:
        - name: main
          image: app:1
          resources:
            requests: {cpu: '0.5', memory: 256Mi}
    replicas: 3
    selector:
      matchLabels: {app: shipping}
  status: {observedGeneration: 1}
- apiVersion: apps/v1
  kind: ReplicaSet
  metadata:
    name: shipping-1
    namespace: shop
    ownerReferences:
    - {apiVersion: apps/v1, kind: Deployment, name: shipping, uid: shop-Deployment-shipping, controller: true}
    uid: shop-ReplicaSet-shipping-1
    generation: 1
  spec:
    template:
      metadata:
        labels: {app: shipping}
      spec:
        containers:
        - name: main
          image: app:1
          resources:
            requests: {cpu: '0.5', memory: 256Mi}
    replicas: 3
    selector:
      matchLabels: {app: shipping}
  status: {observedGeneration: 1}
- apiVersion: v1
  kind: Pod
  metadata:
    name: shipping-0
    labels: {app: shipping}
    namespace: shop
    uid: shop-shipping-0
    ownerReferences:
    - {apiVersion: apps/v1, kind: ReplicaSet, name: shipping-1, uid: shop-ReplicaSet-shipping-1, controller: true}
  spec:
    containers:
    - name: main
      image: app:1
      resources:
        requests: {cpu: '0.5', memory: 256Mi}
    nodeName: node-a
  status:
    phase: Running
    startTime: '2026-01-01T00:00:00Z'
    conditions:
    - {type: Ready, status: 'True', lastTransitionTime: '2026-01-01T00:00:00Z'}
- apiVersion: v1
  kind: Pod
  metadata:
    name: shipping-1
    labels: {app: shipping}
    namespace: shop
    uid: shop-shipping-1
    ownerReferences:
    - {apiVersion: apps/v1, kind: ReplicaSet, name: shipping-1, uid: shop-ReplicaSet-shipping-1, controller: true}
  spec:
    containers:
    - name: main
      image: app:1
      resources:
        requests: {cpu: '0.5', memory: 256Mi}
    nodeName: node-a
  status:
    phase: Running
    startTime: '2026-01-01T00:00:00Z'
    conditions:
    - {type: Ready, status: 'True', lastTransitionTime: '2026-01-01T00:00:00Z'}
- apiVersion: v1
  kind: Pod
  metadata:
    name: shipping-2
    labels: {app: shipping}
    namespace: shop
    uid: shop-shipping-2
    ownerReferences:
    - {apiVersion: apps/v1, kind: ReplicaSet, name: shipping-1, uid: shop-ReplicaSet-shipping-1, controller: true}
  spec:
    containers:
    - name: main
      image: app:1
      resources:
        requests: {cpu: '0.5', memory: 256Mi}
    nodeName: node-a
  status:
    phase: Running
    startTime: '2026-01-01T00:00:00Z'
    conditions:
    - {type: Ready, status: 'True', lastTransitionTime: '2026-01-01T00:00:00Z'}
