# covers: reconciler.describe reconciler.reconcile context.now-ms context.dry-run context.config context.secret
# covers: context.random-bytes attachments attachments.read
name: a call sees its circumstances, with text and integers exact
registration: {config: {limit: 9007199254740993}}
secrets: {password: sésame}
steps:
- apply: {apiVersion: conformance.pintle.dev/v1, kind: Check, metadata: {name: a}, spec: {case: context, text: "é \"<😀>\"\n"}}
- assert:
    kind: Check
    status:
      seen:
        text: "é \"<😀>\"\n"
        now: "2030-01-01T00:00:00Z"
        dryRun: "false"
        limit: "9007199254740993"
        secret: sésame
        random: {$regex: "^[0-9a-f]{16}$"}
        requester: none
        attachment: hello
        noAttachment: none
- assert: {kind: Check, status: {seen: {random: {$save: first}}}}
- wait: 90s
- set: {registration: {}, secrets: {}}
- assert: {kind: Check, status: {seen: {now: "2030-01-01T00:01:30Z", limit: "0", secret: none, random: {$not: {$saved: first}}}}}
- set: {registration: {config: {limit: many}}}
- assert: {kind: Check, status: {conditions: [{type: Reconciled, status: "False", reason: InvalidConfig}]}}
---
# covers: context.log context.emit-event context.set-gauge
name: a call reports logs, Events and gauges
steps:
- apply: {apiVersion: conformance.pintle.dev/v1, kind: Check, metadata: {name: a}, spec: {case: report, text: 100% é}}
- expect:
    logs:
    - {level: trace, message: 100% é}
    - {level: debug, message: 100% é}
    - {level: info, message: 100% é}
    - {level: warn, message: 100% é}
    - {level: error, message: 100% é}
    events: [{type: Normal, reason: Noted, message: 100% é}, {type: Warning, reason: Worried, message: 100% é}]
    gauges: {Check/a: {level: 2.5}}
---
# covers: cluster.get cluster.list
name: a call reads the kinds that it declares, and no other
objects:
- {apiVersion: v1, kind: ConfigMap, metadata: {name: a, labels: {tier: gold}}, data: {value: one}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: b, labels: {tier: tin}}, data: {value: two}}
- {apiVersion: v1, kind: ConfigMap, metadata: {namespace: other, name: c, labels: {tier: gold}}, data: {value: three}}
- {apiVersion: v1, kind: ConfigMap, metadata: {namespace: other, name: d, labels: {tier: tin}}, data: {value: four}}
steps:
- apply: {apiVersion: conformance.pintle.dev/v1, kind: Check, metadata: {name: a}, spec: {case: read}}
- assert:
    kind: Check
    status: {seen: {here: one, there: three, absent: none, byLabel: a, byField: b, inOther: c d, everywhere: a c}}
- patch: {kind: Check, metadata: {name: a}, spec: {text: undeclared}}
- assert: {kind: Check, status: {conditions: [{type: Reconciled, status: "False", reason: ReadDenied}]}}
- expect: {requeueAfter: {Check/a: 250ms}}
---
# covers: discovery optional-kinds discovery.is-served discovery.version
name: an optional kind is used once it is served
discovery: {version: v1.31.2, served: {monitoring.example.com/v1/Monitor: false}}
steps:
- apply: {apiVersion: conformance.pintle.dev/v1, kind: Check, metadata: {name: a}, spec: {case: discover}}
- assert: {kind: Check, status: {seen: {kind: "false", apiVersion: "false", version: 1 31 v1.31.2}}}
- expect: {writes: []}
- set: {discovery: {served: {monitoring.example.com/v1/Monitor: true}}}
- assert: {kind: Check, status: {seen: {kind: "true", apiVersion: "true"}}}
- expect: {writes: [created Monitor/monitor]}
