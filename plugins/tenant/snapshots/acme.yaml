children:
- apiVersion: v1
  kind: Namespace
  metadata:
    labels:
      example.com/tenant: acme
    name: acme-dev
- apiVersion: v1
  kind: Namespace
  metadata:
    labels:
      example.com/tenant: acme
    name: acme-prod
- apiVersion: v1
  kind: ResourceQuota
  metadata:
    name: tenant
    namespace: acme-dev
  spec:
    hard:
      pods: "20"
      requests.storage: 100Gi
- apiVersion: v1
  kind: ResourceQuota
  metadata:
    name: tenant
    namespace: acme-prod
  spec:
    hard:
      pods: "20"
      requests.storage: 100Gi
- apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata:
    name: tenant-admin
    namespace: acme-dev
  roleRef:
    apiGroup: rbac.authorization.k8s.io
    kind: ClusterRole
    name: admin
  subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: User
    name: ada
- apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata:
    name: tenant-view
    namespace: acme-dev
  roleRef:
    apiGroup: rbac.authorization.k8s.io
    kind: ClusterRole
    name: view
  subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: acme-support
- apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata:
    name: tenant-admin
    namespace: acme-prod
  roleRef:
    apiGroup: rbac.authorization.k8s.io
    kind: ClusterRole
    name: admin
  subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: User
    name: ada
- apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata:
    name: tenant-view
    namespace: acme-prod
  roleRef:
    apiGroup: rbac.authorization.k8s.io
    kind: ClusterRole
    name: view
  subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: acme-support
- apiVersion: v1
  data:
    .dockerconfigjson: eyJhdXRocyI6e319
  kind: Secret
  metadata:
    name: tenant-pull
    namespace: acme-dev
  type: kubernetes.io/dockerconfigjson
- apiVersion: v1
  data:
    .dockerconfigjson: eyJhdXRocyI6e319
  kind: Secret
  metadata:
    name: tenant-pull
    namespace: acme-prod
  type: kubernetes.io/dockerconfigjson
status:
  namespaces:
  - acme-dev
  - acme-prod
