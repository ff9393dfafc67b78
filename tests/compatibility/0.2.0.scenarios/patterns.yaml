name: a generated Secret keeps what it generated, through a restart, a stale view and an edit
steps:
- apply: {apiVersion: conformance.pintle.dev/v1, kind: Check, metadata: {name: a}, spec: {case: secret, text: one}}
- assert:
  - kind: Secret
    metadata: {name: login, annotations: {pintle.dev/removal: with-parent}}
    data: {password: {$base64: {$regex: "^[A-Za-z0-9]{32}$"}}}
  - {kind: Secret, data: {password: {$save: password}}}
- restart
- stale
- patch: {kind: Check, metadata: {name: a}, spec: {text: two}}
- assert: {kind: Secret, data: {password: {$saved: password}, first: {$base64: one}, latest: {$base64: two}}}
# The new password is the byte 255, which is not UTF-8.
- patch: {kind: Secret, metadata: {name: login}, data: {password: /w==, first: bWluZQ==}}
- assert: [{kind: Secret, data: {password: /w==}}, {kind: Check, status: {seen: {first: mine}}}]
---
name: a Job runs once, and its outcome outlasts it
steps:
- apply: {apiVersion: conformance.pintle.dev/v1, kind: Check, metadata: {name: a}, spec: {case: run-once, text: first}}
- wait: 1m
- reconcile: all
- assert:
  - {kind: Job, metadata: {name: first}, spec: {ttlSecondsAfterFinished: null}}
  - {kind: ConfigMap, metadata: {name: first-run}, data: {$exactly: {state: Running, since: "2030-01-01T00:00:00Z"}}}
- ready: Job/first
- assert: {kind: ConfigMap, metadata: {name: first-run}, data: {$exactly: {state: Succeeded, since: "2030-01-01T00:01:00Z"}}}
- expect: {requeueAfter: {Check/a: 10m}}
- wait: 10m
- restart
- absent: Job/first
- assert: {kind: Check, status: {seen: {state: Succeeded}}}
---
name: a Job that fails or is deleted runs again only under a new name
steps:
- apply: {apiVersion: conformance.pintle.dev/v1, kind: Check, metadata: {name: a}, spec: {case: run-once, text: first}}
- delete: Job/first
- absent: Job/first
- assert:
    kind: ConfigMap
    metadata: {name: first-run}
    data: {state: Failed, message: Job first was deleted before it was seen to finish}
- patch: {kind: Check, metadata: {name: a}, spec: {text: second}}
- absent: ConfigMap/first-run
- fail: Job/second
- delete: Job/second
- absent: Job/second
- assert: {kind: Check, status: {seen: {state: Failed, message: the scenario made it fail}}}
---
name: a rolling update takes one member at a time
steps:
- apply: {apiVersion: conformance.pintle.dev/v1, kind: Check, metadata: {name: a}, spec: {case: roll, text: one}}
- expect: {writes: [created Deployment/a, created Deployment/b, created Deployment/c]}
- assert: {kind: Deployment, metadata: {name: a, annotations: {sdk.pintle.dev/revision: 4e2262677ee246d3098ced8d05aec0d3}}}
- ready: all
- assert: {kind: Check, status: {seen: {done: "true"}}}
- patch: {kind: Check, metadata: {name: a}, spec: {text: two}}
- assert:
  - {kind: Deployment, metadata: {name: a}, spec: &two {template: {spec: {containers: [{image: two}]}}}}
  - {kind: Deployment, metadata: {name: b}, spec: &one {template: {spec: {containers: [{image: one}]}}}}
- ready: Deployment/a
- assert:
  - {kind: Deployment, metadata: {name: b}, spec: *two}
  - {kind: Deployment, metadata: {name: c}, spec: *one}
  - {kind: Check, status: {seen: {done: "false"}}}
# The member that is not ready goes first, so that a further change can mend it.
- fail: Deployment/b
- patch: {kind: Check, metadata: {name: a}, spec: {text: one}}
- assert: [{kind: Deployment, metadata: {name: a}, spec: *two}, {kind: Deployment, metadata: {name: b}, spec: *one}]
- ready: all
- assert: [{kind: Deployment, metadata: {name: a}, spec: *one}, {kind: Check, status: {seen: {done: "true"}}}]
---
name: checksums and names are the same in every SDK
steps:
- apply: {apiVersion: conformance.pintle.dev/v1, kind: Check, metadata: {name: a}, spec: {case: names, text: "7"}}
- assert: {kind: Check, status: {seen: {checksum: 7902699be42c8a8e46fbbb4501726517, service: x7-7902699b-web, cronJob: "7", label: "7"}}}
- patch:
    kind: Check
    metadata: {name: a}
    spec: {text: '{"b": [1, 1.0, 1e16, -0.5, 9007199254740993, true, null], "é": {}, "😀": null, "\uff5e": 0, "A": "<\u2028\t\b\u001f\u007f/&\"\\>"}'}
- assert:
    kind: Check
    status:
      seen:
        checksum: 7a67309c19493f4df15742d63b440f30
        service: b----1--1-0--1e16---0-5--9007199254740993--true--n-25f7b0f8-web
        cronJob: b----1--1-0--1e16---0-5--9007199254740993-25f7b0f8
        label: b----1--1-0--1e16---0-5--9007199254740993--true--null-25f7b0f8
