# covers: patches
name: a patch is removed on release, unless it is to be left
objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: theirs}, data: {value: theirs}}]
steps:
- apply: {apiVersion: conformance.pintle.dev/v1, kind: Check, metadata: {name: a}, spec: {case: patch, text: add}}
- assert: {kind: ConfigMap, metadata: {name: theirs}, data: {$exactly: {value: theirs, added: ours}}}
- patch: {kind: Check, metadata: {name: a}, spec: {text: take}}
- assert: {kind: ConfigMap, metadata: {name: theirs}, data: {$exactly: {value: ours}}}
- delete: Check/a
- assert: {kind: ConfigMap, metadata: {name: theirs}, data: {$exactly: {value: ours}}}
---
name: a patch reaches a subresource, or the parent
objects:
- {apiVersion: v1, kind: Pod, metadata: {name: theirs}, spec: {containers: [{name: main, image: any}]}}
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: theirs}
  spec:
    replicas: 3
    selector: {matchLabels: {app: theirs}}
    template: {metadata: {labels: {app: theirs}}, spec: {containers: [{name: main, image: any}]}}
steps:
- apply:
  - {apiVersion: conformance.pintle.dev/v1, kind: Check, metadata: {name: scale}, spec: {case: patch, text: scale}}
  - {apiVersion: conformance.pintle.dev/v1, kind: Check, metadata: {name: status}, spec: {case: patch, text: status}}
  - {apiVersion: conformance.pintle.dev/v1, kind: Check, metadata: {name: parent}, spec: {case: patch, text: parent}}
- assert:
  - {kind: Deployment, spec: {replicas: 0}}
  - {kind: Pod, status: {message: ours}}
  - {kind: Check, metadata: {name: parent, labels: {patched: "yes"}}}
---
# covers: evict
name: a reply evicts the Pods that it names
objects:
- {apiVersion: v1, kind: Pod, metadata: {name: old, labels: {age: old}}, spec: {containers: [{name: main, image: any}]}}
- {apiVersion: v1, kind: Pod, metadata: {name: new, labels: {age: new}}, spec: {containers: [{name: main, image: any}]}}
steps:
- apply: {apiVersion: conformance.pintle.dev/v1, kind: Check, metadata: {name: a}, spec: {case: evict, text: age=old}}
- expect: {writes: [evicted Pod/old]}
- absent: Pod/old
- assert: {kind: Pod, metadata: {name: new}}
---
# covers: controllers
name: a further controller decorates the objects that it selects
steps:
- apply:
  - {apiVersion: v1, kind: Service, metadata: {name: in, labels: {conformance: "yes"}}, spec: {ports: [{port: 80}]}}
  - {apiVersion: v1, kind: Service, metadata: {name: unlabelled}, spec: {ports: [{port: 80}]}}
  - apiVersion: v1
    kind: Service
    metadata: {name: skipped, labels: {conformance: "yes"}, annotations: {skip: "yes"}}
    spec: {ports: [{port: 80}]}
- assert:
  - {kind: Service, metadata: {name: in, labels: {decorated: "yes"}}}
  - {kind: ConfigMap, metadata: {name: in}, data: {value: attached}}
- absent: [ConfigMap/unlabelled, ConfigMap/skipped]
