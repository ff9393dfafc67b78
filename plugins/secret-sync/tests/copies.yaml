name: copies follow the source and the namespaces, and one refusal stops no other
objects:
- {apiVersion: v1, kind: Namespace, metadata: {name: platform}}
- {apiVersion: v1, kind: Namespace, metadata: {name: a, labels: {team: red}}}
- {apiVersion: v1, kind: Namespace, metadata: {name: b, labels: {team: blue}}}
- {apiVersion: v1, kind: Secret, metadata: {namespace: platform, name: pull}, stringData: {token: one}}
steps:
- apply:
    apiVersion: example.com/v1
    kind: SecretSync
    metadata: {name: pull}
    spec:
      source: {namespace: platform, name: pull}
      namespaceSelector: {matchLabels: {team: red}}
- absent: Secret/b/pull
- patch: {kind: Secret, metadata: {namespace: platform, name: pull}, stringData: {token: two}}
- assert: {kind: Secret, metadata: {namespace: a, name: pull}, data: {token: {$base64: two}}}

- refuse: Secret/b/pull
- patch:
  - {kind: Namespace, metadata: {name: a, labels: {team: blue}}}
  - {kind: Namespace, metadata: {name: b, labels: {team: red}}}
- absent: [Secret/a/pull, Secret/b/pull]
- expect: {gauges: {SecretSync/pull: {missing_copies: 1}}}
- allow: Secret/b/pull
- wait: 1m
- expect: {writes: [created Secret/b/pull], gauges: {SecretSync/pull: {missing_copies: 0}}}

- delete: Secret/platform/pull
- absent: Secret/b/pull
- assert: {kind: SecretSync, status: {conditions: [{type: Ready, reason: SourceMissing}]}}
