objects:
- apiVersion: apps/v1
  kind: StatefulSet
  metadata:
    name: queue
    annotations: {reloader.stakater.com/auto: "true"}
  spec:
    replicas: 1
    selector: {matchLabels: {app: queue}}
    template:
      metadata: {labels: {app: queue}}
      spec:
        containers: [{name: queue, image: queue, envFrom: [{configMapRef: {name: shop}}]}]
- apiVersion: apps/v1
  kind: DaemonSet
  metadata:
    name: agent
    annotations: {reloader.stakater.com/auto: "true"}
  spec:
    selector: {matchLabels: {app: agent}}
    template:
      metadata: {labels: {app: agent}}
      spec:
        containers: [{name: agent, image: agent, envFrom: [{secretRef: {name: absent}}]}]
