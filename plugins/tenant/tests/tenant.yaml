name: a tenant's namespaces get the login, their Pods get the label, and they go with the tenant
registration: {outsideChildren: true}
steps:
- apply: ../sample.yaml
- apply: {apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: acme-dev}}
- apply:
    apiVersion: v1
    kind: Pod
    metadata: {name: web, namespace: acme-dev}
    spec: {containers: [{name: web, image: web}]}
- assert:
  - {kind: RoleBinding, metadata: {name: tenant-admin, namespace: acme-prod}, subjects: [{kind: User, name: ada}]}
  - {kind: ServiceAccount, metadata: {name: default, namespace: acme-dev}, imagePullSecrets: [{name: tenant-pull}]}
  - {kind: Pod, metadata: {name: web, namespace: acme-dev, labels: {example.com/tenant: acme}}}
- delete: Tenant/acme
- absent: [Tenant/acme, RoleBinding/acme-prod/tenant-admin]
---
name: without the grant a tenant gets nothing, and says so
steps:
- apply: ../sample.yaml
- absent: Namespace/acme-dev
- assert:
    kind: Tenant
    status: {conditions: [{type: Reconciled, status: "False", message: {$contains: outsideChildren}}]}
