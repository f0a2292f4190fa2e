# A Kafka consumer that KEDA takes from zero and back. No Kafka is needed: the steps give the lag.
workload: {replicas: 0}
keda:
  pollingInterval: 10
  cooldownPeriod: 60
  maxReplicaCount: 10
  triggers:
    - type: kafka
      metadata: {topic: orders, lagThreshold: "100", activationLagThreshold: "20"}
triggers: {kafka: {partitions: 4}}
steps:
  - name: a trickle does not wake it
    external: {kafka: 10}
    expect: {replicas: 0, hold: 30s}
  - name: a backlog does
    external: {kafka: 250}
    expect: {replicas: 3, within: 1m}
  - name: drained
    external: {kafka: 0}
    expect: {replicas: 0, within: 2m}
