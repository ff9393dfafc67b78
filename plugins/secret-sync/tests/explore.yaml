objects:
- {apiVersion: v1, kind: Namespace, metadata: {name: platform}}
- {apiVersion: v1, kind: Namespace, metadata: {name: a, labels: {team: red, alpha: alpha}}}
- {apiVersion: v1, kind: Namespace, metadata: {name: b, labels: {team: blue, alpha: beta}}}
- {apiVersion: v1, kind: Secret, metadata: {namespace: platform, name: pull}, stringData: {token: one}}
- apiVersion: example.com/v1
  kind: SecretSync
  metadata: {name: pull}
  spec:
    source: {namespace: platform, name: pull}
    namespaceSelector: {matchLabels: {team: red}}
