# For scraping the metrics of every replica.
apiVersion: v1
kind: Service
metadata:
  name: pintle
spec:
  selector: {app.kubernetes.io/name: pintle}
  ports:
    - {name: admin, port: 8080, targetPort: admin}
