---
# Source: shop/templates/service.yaml
apiVersion: v1
kind: Service
metadata:
  name: shop
spec:
  ports:
    - port: 80
      targetPort: http
  selector:
    app.kubernetes.io/name: shop
---
# Source: shop/templates/ingress.yaml
---
# Source: shop/templates/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
  annotations:
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: shop
  template:
    metadata:
      labels:
        app.kubernetes.io/name: shop
    spec:
      initContainers:
        - name: migrate
          image: "shop:1.4.0"
          resources:
            requests:
              cpu: 2
      containers:
        - name: shop
          image: "shop:1.4.0"
          ports:
            - name: http
              containerPort: 8080
          resources:
            limits:
              cpu: 1
              memory: 256Mi
            requests:
              cpu: 150m
              memory: 128Mi
        - name: proxy
          image: "proxy:2.1"
          resources:
            requests:
              cpu: 0.05
              memory: 32Mi
---
# Source: shop/templates/hpa.yaml
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: shop
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: shop
  minReplicas: 1
  maxReplicas: 6
  metrics:
    - type: Resource
      resource:
        name: cpu
        target:
          type: Utilization
          averageUtilization: 60
  behavior:
    scaleDown:
      stabilizationWindowSeconds: 60
