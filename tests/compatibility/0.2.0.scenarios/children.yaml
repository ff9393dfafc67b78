# covers: orphan
name: each update policy holds, and an immutable child is replaced
steps:
- apply: {apiVersion: conformance.pintle.dev/v1, kind: Check, metadata: {name: a}, spec: {case: update, text: one}}
- patch: {kind: Deployment, metadata: {name: yield}, spec: {replicas: 5}}
- patch: {kind: Check, metadata: {name: a}, spec: {text: two}}
- assert:
  - {kind: ConfigMap, metadata: {name: apply}, data: {value: two}}
  - {kind: ConfigMap, metadata: {name: create-only}, data: {value: one}}
  - {kind: ConfigMap, metadata: {name: replace}, data: {value: two}}
  - kind: Deployment
    metadata: {annotations: {pintle.dev/propagation: orphan}}
    spec: {replicas: 5, template: {spec: {containers: [{image: two}]}}}
- reconcile: all
- expect: {writes: []}
---
name: each removal policy holds, and a reply keeps or removes a child by name
steps:
- apply: {apiVersion: conformance.pintle.dev/v1, kind: Check, metadata: {name: a}, spec: {case: removal, text: all}}
- assert:
  - {kind: ConfigMap, metadata: {name: standard, annotations: {pintle.dev/removal: prune}}}
  - {kind: ConfigMap, metadata: {name: prune, annotations: {pintle.dev/removal: prune}}}
  - {kind: ConfigMap, metadata: {name: with-parent, annotations: {pintle.dev/removal: with-parent}}}
  - {kind: ConfigMap, metadata: {name: after-finalize, annotations: {pintle.dev/removal: after-finalize}}}
  - {kind: ConfigMap, metadata: {name: retain, annotations: {pintle.dev/removal: retain}}}
- patch: {kind: Check, metadata: {name: a}, spec: {text: keep}}
- absent: ConfigMap/prune
- assert: [{kind: ConfigMap, metadata: {name: standard}}, {kind: ConfigMap, metadata: {name: retain}}]
- patch: {kind: Check, metadata: {name: a}, spec: {text: remove}}
- absent: [ConfigMap/standard, ConfigMap/retain]
- delete: Check/a
- absent: [Check/a, ConfigMap/with-parent, ConfigMap/after-finalize]
---
# covers: ready-when
name: a child waits for one that an expression judges, and the plugin sees each health
steps:
- apply: {apiVersion: conformance.pintle.dev/v1, kind: Check, metadata: {name: a}, spec: {case: order}}
- assert: {kind: Check, status: {seen: {job: none, open: none}}}
- absent: Job/job
- patch: {kind: ConfigMap, metadata: {name: gate}, data: {open: wide}}
- assert: {kind: Check, status: {seen: {job: {$regex: "^progressing: ."}, open: wide}}}
- ready: Job/job
- assert: {kind: Check, status: {seen: {job: ready}}}
- delete: Job/job
- fail: Job/job
- assert: {kind: Check, status: {seen: {job: {$regex: "^failed: ."}}}}
- patch: {kind: Job, metadata: {name: job, finalizers: [example.com/hold]}}
- delete: Job/job
- assert: {kind: Check, status: {seen: {job: terminating}}}
---
# covers: context.write-failures
name: a call sees the writes that failed in the last pass
steps:
- refuse: ConfigMap/gate
- apply: {apiVersion: conformance.pintle.dev/v1, kind: Check, metadata: {name: a}, spec: {case: order}}
- wait: 1s
- assert: {kind: Check, status: {seen: {failures: gate WriteRefused}}}
---
# covers: outside-children
name: a child elsewhere goes with its parent
registration: {outsideChildren: true}
objects: [{apiVersion: v1, kind: Namespace, metadata: {name: other}}]
steps:
- apply: {apiVersion: conformance.pintle.dev/v1, kind: Check, metadata: {name: a}, spec: {case: elsewhere, text: other}}
- expect: {writes: [created ServiceAccount/other/far]}
- delete: Check/a
- absent: [Check/a, ServiceAccount/other/far]
