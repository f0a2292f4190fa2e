apiVersion: v1
kind: Service
metadata: {name: keda-metrics, namespace: keda}
spec: {ports: [{name: https, port: 443, targetPort: 4444}]}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: keda-metrics, namespace: keda, labels: {kubernetes.io/service-name: keda-metrics}}
addressType: IPv4
ports: [{name: https, port: 4444}]
endpoints: [{addresses: [10.88.0.1], conditions: {ready: true}}]
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1beta1.external.metrics.k8s.io}
spec:
  group: external.metrics.k8s.io
  version: v1beta1
  service: {name: keda-metrics, namespace: keda}
  insecureSkipTLSVerify: true
  groupPriorityMinimum: 100
  versionPriority: 100
