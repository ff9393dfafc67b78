# The host's own account has no right to any workload. It does each plugin's work as that plugin's ServiceAccount.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: pintle
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: pintle
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch]
  # It reads those that registrations name, and writes recordings.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [impersonate]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  - apiGroups: [pintle.dev]
    resources: [pluginstatuses]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [pintle.dev]
    resources: [pluginstatuses/status]
    verbs: [get, update, patch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: pintle
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: pintle}
subjects:
  - {kind: ServiceAccount, name: pintle}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: pintle:pintle-system
rules:
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [pluginstatuses.pintle.dev]
    verbs: [get, create, patch]
  # The CRD of a child kind shows whether such children report Ready.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: pintle:pintle-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "pintle:pintle-system"}
subjects:
  - {kind: ServiceAccount, name: pintle}
