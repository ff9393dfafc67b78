apiVersion: v1
kind: Secret
metadata: {name: registry}
type: kubernetes.io/dockerconfigjson
data: {.dockerconfigjson: eyJhdXRocyI6e319}   # {"auths":{}}
---
apiVersion: example.com/v1
kind: Tenant
metadata: {name: acme}
spec:
  environments: [dev, prod]
  quota: {pods: 20, requests.storage: 100Gi}
  members:
    - {kind: User, name: ada, role: admin}
    - {kind: Group, name: acme-support, role: view}
  pullSecret: registry
