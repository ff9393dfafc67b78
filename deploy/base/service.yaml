# For scraping the metrics of every replica.
apiVersion: v1
kind: Service
metadata:
  name: pintle
spec:
  selector: {app.kubernetes.io/name: pintle}
  ports:
    - {name: admin, port: 8080, targetPort: admin}
---
# For the API server's calls to admit and convert, which every replica answers.
apiVersion: v1
kind: Service
metadata:
  name: pintle-webhook
spec:
  selector: {app.kubernetes.io/name: pintle, app.kubernetes.io/instance: pintle}
  ports:
    - {name: https, port: 443, targetPort: webhook}
