name: a reply sets the parent's status and metadata, and a later one lets go of them
steps:
- apply: {apiVersion: conformance.pintle.dev/v1, kind: Check, metadata: {name: a}, spec: {case: parent, text: one}}
- assert:
    kind: Check
    metadata: {labels: {text: one}, annotations: {note: one}}
    status:
      seen: {text: one}
      conditions:
      - {type: Ready, status: "False", reason: Waiting, message: one}
      - {type: Noted, status: "True", reason: HasText, message: one}
- patch: {kind: Check, metadata: {name: a}, spec: {text: ""}}
- assert:
    kind: Check
    metadata: {labels: {$not: {text: one}}, annotations: {$not: {note: one}}}
    status: {seen: null, conditions: [{type: Ready, status: "True"}]}
---
name: the earliest requeue wins, and a change of status can bring a call
steps:
- apply:
  - {apiVersion: conformance.pintle.dev/v1, kind: Check, metadata: {name: after}, spec: {case: requeue, text: after}}
  - {apiVersion: conformance.pintle.dev/v1, kind: Check, metadata: {name: at}, spec: {case: requeue, text: at}}
  - {apiVersion: conformance.pintle.dev/v1, kind: Check, metadata: {name: status}, spec: {case: requeue}}
- expect: {requeueAfter: {Check/after: 5m, Check/at: 1m, Check/status: null}}
- assert: {kind: Check, metadata: {name: status}, status: {seen: {marks: xxx}}}
---
name: a failure shows on the parent, and says when to try again
steps:
- apply:
  - {apiVersion: conformance.pintle.dev/v1, kind: Check, metadata: {name: invalid}, spec: {case: fail, text: invalid}}
  - {apiVersion: conformance.pintle.dev/v1, kind: Check, metadata: {name: retry}, spec: {case: fail, text: retry}}
  - {apiVersion: conformance.pintle.dev/v1, kind: Check, metadata: {name: later}, spec: {case: fail, text: later}}
- expect: {requeueAfter: {Check/invalid: null, Check/retry: 250ms, Check/later: 90s}}
- assert:
  - kind: Check
    metadata: {name: invalid}
    status: {conditions: [{type: Reconciled, status: "False", reason: InvalidSpec, message: "spec.text: it is wrong"}]}
  - kind: Check
    metadata: {name: retry}
    status: {conditions: [{type: Reconciled, status: "False", reason: NotYet, message: try again}]}
---
name: a crash shows its message, file and line on the parent
allowTraps: true
steps:
- apply: {apiVersion: conformance.pintle.dev/v1, kind: Check, metadata: {name: a}, spec: {case: fail, text: out of luck}}
- assert:
  - {kind: Check, status: {conditions: [{type: Reconciled, reason: PluginTrapped, message: {$contains: out of luck}}]}}
  - {kind: Check, status: {conditions: [{type: Reconciled, message: {$regex: 'calls\.\w+:\d+'}}]}}
