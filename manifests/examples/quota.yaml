# Two teams borrow each other's idle share, and get their own back when they need it.
apiVersion: trimtab.dev/v1alpha1
kind: RebalancePolicy
metadata:
  name: quota
spec:
  mode: Plan
  goals:
    # Reserving the room needs a permission: the chart's allow.taints.
    - quota:
        enforceMax: true
        root:
          name: root
          min: {cpu: 40, nvidia.com/gpu: 8}
          max: {cpu: 40, nvidia.com/gpu: 8}
          children:
            - name: research
              namespaces: [research]
              min: {cpu: 10, nvidia.com/gpu: 6}
              max: {cpu: 30}
            - name: shop
              namespaces: [shop, shop-staging]
              min: {cpu: 30, nvidia.com/gpu: 2}
    - repair: {}
    - spread: {}
