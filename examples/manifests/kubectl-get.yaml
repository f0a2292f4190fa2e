apiVersion: v1
items:
- apiVersion: apps/v1
  kind: StatefulSet
  metadata:
    creationTimestamp: "2026-03-02T09:14:07Z"
    generation: 4
    name: worker
    namespace: shop
    resourceVersion: "48211"
  spec:
    replicas: 2
    selector:
      matchLabels:
        app: worker
    template:
      metadata:
        creationTimestamp: null
        labels:
          app: worker
      spec:
        containers:
        - image: logs:3.0
          name: logs
          resources: {}
        - image: worker:1.4.0
          name: worker
          resources:
            limits:
              memory: 1Gi
  status:
    readyReplicas: 2
    replicas: 2
- apiVersion: autoscaling/v2
  kind: HorizontalPodAutoscaler
  metadata:
    annotations:
      kubectl.kubernetes.io/last-applied-configuration: |
        {"apiVersion":"autoscaling/v2","kind":"HorizontalPodAutoscaler","metadata":{"name":"worker"}}
    creationTimestamp: "2026-03-02T09:14:09Z"
    name: worker
    namespace: shop
    resourceVersion: "48302"
  spec:
    maxReplicas: 8
    metrics:
    - containerResource:
        container: worker
        name: memory
        target:
          averageUtilization: 70
          type: Utilization
      type: ContainerResource
    minReplicas: 2
    scaleTargetRef:
      apiVersion: apps/v1
      kind: StatefulSet
      name: worker
  status:
    conditions:
    - lastTransitionTime: "2026-03-02T09:14:24Z"
      reason: ReadyForNewScale
      status: "True"
      type: AbleToScale
    currentMetrics:
    - containerResource:
        container: worker
        current:
          averageUtilization: 41
          averageValue: "440401920"
        name: memory
      type: ContainerResource
    currentReplicas: 2
    desiredReplicas: 2
kind: List
metadata:
  resourceVersion: ""
