registration: {outsideChildren: true}
objects:
- {apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: acme-dev}}
- apiVersion: v1
  kind: Pod
  metadata: {name: web, namespace: acme-dev}
  spec: {containers: [{name: web, image: web}]}
exceptions:
- check: endsTheSame
  edited: spec.environments
  kind: Tenant
  field: status.namespaces
  reason: A namespace that leaves the spec stays with all that is in it, and the status goes on listing it.
- check: endsTheSame
  kind: ServiceAccount
  field: imagePullSecrets
  message: is [] after
  reason: An API server drops an empty list, and the cluster in memory keeps it.
