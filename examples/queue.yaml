# A worker that KEDA wakes for a nightly batch.
workload:
  replicas: 0
  startup: {ready_after: 40s}
  queue: {rate: 20}
keda:
  maxReplicaCount: 20
  triggers: [{type: aws-sqs-queue, metadata: {queueLength: "500"}}]
steps:
  - enqueue: 50000
    expect: {backlog: 0, within: 5m}
