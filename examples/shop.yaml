nodes:
  - {name: node-a, cpu: 7}
  - {name: node-b, cpu: 5}
  - {name: node-c, cpu: 6}
  - {name: node-d, cpu: 5}
workloads:
  - {name: frontend, replicas: 4, minSurvivors: 2, cpu: 1.5}
  - {name: cart, replicas: 4, minSurvivors: 2, cpu: 1.3}
  - {name: email, replicas: 4, minSurvivors: 2, cpu: 0.5}
  - {name: ad, replicas: 3, minSurvivors: 1, cpu: 0.2}
  - {name: payment, replicas: 4, minSurvivors: 2, cpu: 0.2}
  - {name: currency, replicas: 1, minSurvivors: 0, cpu: 0.2}
  - {name: shipping, replicas: 6, minSurvivors: 3, cpu: 0.1}
  - {name: recommendation, replicas: 2, minSurvivors: 1, cpu: 2}
