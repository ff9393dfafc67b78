# For the Prometheus Operator.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: pintle
  namespace: pintle-system
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: pintle}
  # Each shard has a leader of its own, so it is a job of its own.
  jobLabel: app.kubernetes.io/instance
  podMetricsEndpoints:
    - port: admin
      # A plugin's gauges name the namespace of their parent, not the host's.
      honorLabels: true
