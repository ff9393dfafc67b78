registration: {outsideChildren: true}
objects:
- {apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: acme-dev}}
- apiVersion: v1
  kind: Pod
  metadata: {name: web, namespace: acme-dev}
  spec: {containers: [{name: web, image: web}]}
