# Made-up machine types. The sizes are what pods can have, and the prices are by the hour.
machines:
  - {name: compute, cpu: 8, memory: 14Gi, price: 0.34}
  - {name: general, cpu: 4, memory: 14Gi, price: 0.19}
  - {name: memory, cpu: 2, memory: 14Gi, price: 0.13}
