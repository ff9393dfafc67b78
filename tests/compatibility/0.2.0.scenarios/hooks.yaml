# covers: finalizer.finalize
name: finalize may fail, holds the parent while it is pending, and ends with a last reply
steps:
- apply: {apiVersion: conformance.pintle.dev/v1, kind: Check, metadata: {name: a}, spec: {case: finalize, text: fail}}
- delete: Check/a
- assert: {kind: Check, status: {conditions: [{type: Reconciled, status: "False", reason: NotYet}]}}
- patch: {kind: Check, metadata: {name: a}, spec: {text: now}}
- assert: {kind: Check, metadata: {deletionTimestamp: {$exists: true}}}
- ready: Job/backup
- absent: [Check/a, Job/backup]
- assert: {kind: ConfigMap, metadata: {name: receipt}, data: {value: saved}}
---
# covers: admission.admit
name: admit sets a default, warns, and refuses by the stored object
steps:
- admit:
    apply: {apiVersion: conformance.pintle.dev/v1, kind: Check, metadata: {name: a, labels: {a: b}}, spec: {case: admit}}
    warnings: [spec.text was empty]
- assert: {kind: Check, metadata: {labels: {a: b}}, spec: {text: default}}
- admit: {patch: {kind: Check, metadata: {name: a}, spec: {text: own}}, warnings: []}
- admit: {patch: {kind: Check, metadata: {name: a}, spec: {case: other}}, denied: {$contains: "spec.case: it cannot change"}}
- assert: {kind: Check, spec: {case: admit, text: own}}
---
# covers: admit-others review.requester
name: a decorator admits another kind in the namespaces that it selects, and knows who asks
objects: [{apiVersion: v1, kind: Namespace, metadata: {name: watched, labels: {conformance: "yes"}}}]
steps:
- admit:
    apply: {apiVersion: v1, kind: ServiceAccount, metadata: {namespace: watched, name: a}, automountServiceAccountToken: false}
    user: {name: ada, uid: "7", groups: [staff, admins]}
- apply: {apiVersion: v1, kind: ServiceAccount, metadata: {name: b}}
- assert:
  - kind: ServiceAccount
    metadata: {namespace: watched, name: a, annotations: {by: "ada 7 staff,admins"}}
    automountServiceAccountToken: false
  - {kind: ServiceAccount, metadata: {name: b, annotations: null}}
---
# covers: conversion.convert
name: convert goes both ways, keeps the metadata and the status, and may refuse
steps:
- apply:
    apiVersion: conformance.pintle.dev/v2
    kind: Check
    metadata: {name: a, labels: {a: b}}
    spec: {case: context, words: [one, two]}
- assert:
  - {apiVersion: conformance.pintle.dev/v1, kind: Check, spec: {$exactly: {case: context, text: one two}}}
  - apiVersion: conformance.pintle.dev/v2
    kind: Check
    metadata: {name: a, labels: {a: b}}
    spec: {$exactly: {case: context, words: [one, two]}}
    status: {seen: {text: one two}, observedGeneration: 1, conditions: [{type: Reconciled, status: "True"}]}
- convert:
    object: {apiVersion: conformance.pintle.dev/v2, kind: Check, metadata: {name: b}, spec: {case: any, words: [a b]}}
    to: conformance.pintle.dev/v1
    denied: {$contains: a word has a space}
