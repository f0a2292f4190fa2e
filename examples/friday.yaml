# A day of checkout traffic with a spike at 15:00. The trace is synthetic: a formula with noise.
workload:
  replicas: 3  # as many as ran at midnight
  startup: {ready_after: 45s}
  capacity: {cpu: 120%}  # of its request: one pod keeps up as far as its limit
budget: {overloaded: 2m}
steps:
  - cpu: {trace: synthetic-friday.csv, series: "checkout-*", unit: cores}
