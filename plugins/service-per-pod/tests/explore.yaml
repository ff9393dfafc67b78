objects:
- apiVersion: apps/v1
  kind: StatefulSet
  metadata:
    name: web
    labels: {example.com/service-per-pod: "true"}
  spec:
    replicas: 0
    ordinals: {start: 0}
    selector: {matchLabels: {app: web}}
    template:
      metadata: {labels: {app: web}}
      spec:
        containers: [{name: web, image: nginx, ports: [{containerPort: 80}]}]
