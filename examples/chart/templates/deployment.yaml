apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Chart.Name }}
spec:
  selector:
    matchLabels: {app: {{ .Chart.Name }}}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  template:
    metadata:
      labels: {app: {{ .Chart.Name }}}
    spec:
      serviceAccountName: {{ .Chart.Name }}
      containers:
        - name: web
          image: {{ .Values.image }}
          envFrom: [{secretRef: {name: {{ .Chart.Name }}}}]
          resources:
            requests: {cpu: {{ .Values.cpuRequest }}, memory: 64Mi}
            limits: {cpu: 500m, memory: 128Mi}
          readinessProbe:
            httpGet: {path: /ready, port: 3000}
            initialDelaySeconds: 5
            periodSeconds: 2
      initContainers:
        - name: logs
          image: log-shipper:1.0
          restartPolicy: Always
          resources:
            requests: {cpu: 25m, memory: 16Mi}
            limits: {cpu: 100m, memory: 16Mi}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: {{ .Chart.Name }}}
