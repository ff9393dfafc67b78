name: the Services come with the label, follow the replicas, and go with the label
objects: [objects/web.yaml]
steps:
- absent: {kind: Service}
- patch: {kind: StatefulSet, metadata: {name: web, labels: {example.com/service-per-pod: "true"}}}
- assert:
  - kind: Service
    metadata: {name: web-1}
    spec: {selector: {statefulset.kubernetes.io/pod-name: web-1}, ports: [{port: 80}]}
  - {kind: StatefulSet, metadata: {annotations: {example.com/services: "2"}}}
- patch: {kind: StatefulSet, metadata: {name: web}, spec: {replicas: 1}}
- expect: {writes: [deleted Service/web-1]}
- patch: {kind: StatefulSet, metadata: {name: web, labels: null}}
- absent: {kind: Service}
- assert: {kind: StatefulSet, metadata: {annotations: {example.com/services: null}}}
