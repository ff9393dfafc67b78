registration: {outsideChildren: true}
objects:
- {apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: acme-dev}}
- apiVersion: v1
  kind: Pod
  metadata: {name: web, namespace: acme-dev}
  spec: {containers: [{name: web, image: web}]}
exceptions:
- check: endsTheSame
  field: status.namespaces
  reason: An environment that leaves the list keeps its Namespace, and the status goes on naming that.
