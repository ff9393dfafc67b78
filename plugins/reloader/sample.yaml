apiVersion: v1
kind: ConfigMap
metadata: {name: shop}
data: {GREETING: Hello}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
  annotations: {reloader.stakater.com/auto: "true"}
spec:
  selector:
    matchLabels: {app: shop}
  template:
    metadata:
      labels: {app: shop}
    spec:
      containers:
        - name: shop
          image: nginx:1.29
          envFrom:
            - configMapRef: {name: shop}
