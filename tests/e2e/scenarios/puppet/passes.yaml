name: a child waits for the one before it, and the plugin sees each one's health
steps:
- apply:
    apiVersion: puppet.example.com/v1
    kind: Puppet
    metadata: {name: a}
    spec:
      status: {health: "${/health}"}
      children:
      - &job
        apiVersion: batch/v1
        kind: Job
        metadata: {name: first}
        spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}
      - object: {<<: *job, metadata: {name: second}}
        after: [batch/v1/Job/first]
- absent: Job/second
- ready: Job/first
- expect: {writes: [created Job/second]}
- fail: Job/second
- assert: {kind: Puppet, status: {health: {Job/first: ready, Job/second: {$regex: ^failed}}}}
---
name: ready all goes on through a chain of children
steps:
- apply:
    apiVersion: puppet.example.com/v1
    kind: Puppet
    metadata: {name: a}
    spec:
      children:
      - {apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{name: a, image: a}]}}
      - object:
          apiVersion: apps/v1
          kind: Deployment
          metadata: {name: a}
          spec:
            selector: {matchLabels: {a: a}}
            template: {metadata: {labels: {a: a}}, spec: {containers: [{name: a, image: a}]}}
        after: [Pod/a]
- ready: all
- assert: {kind: Puppet, status: {conditions: [{type: Ready, status: "True"}]}}
- fail: Deployment/a
- assert: {kind: Puppet, status: {conditions: [{type: Ready, status: "False"}]}}
---
name: time brings only the passes that are due, and a failure backs off
steps:
- apply:
  - {apiVersion: puppet.example.com/v1, kind: Puppet, metadata: {name: idle}, spec: {status: {at: "${/now}"}}}
  - apiVersion: puppet.example.com/v1
    kind: Puppet
    metadata: {name: timed}
    spec: {status: {at: "${/now}"}, requeueAfterMs: 60000}
  - {apiVersion: puppet.example.com/v1, kind: Puppet, metadata: {name: failing}, spec: {retry: {reason: Nope, message: "no"}}}
- expect:
    requeueAfter: {Puppet/idle: null, Puppet/timed: 1m, Puppet/failing: 250ms}
    events: [{type: Warning, reason: Nope, object: Puppet/failing}]
- wait: 150s
- assert:
  - {kind: Puppet, metadata: {name: idle}, status: {at: 1893456000000}}
  - {kind: Puppet, metadata: {name: timed}, status: {at: 1893456120000}}
- reconcile: Puppet/idle
- assert: {kind: Puppet, metadata: {name: idle}, status: {at: 1893456150000}}
---
name: a crash loses the writes that were still to come
steps:
- apply: {apiVersion: puppet.example.com/v1, kind: Puppet, metadata: {name: a}, spec: {}}
- crash: {afterWrites: 1}
- patch:
    kind: Puppet
    metadata: {name: a}
    spec:
      children:
      - object: {apiVersion: v1, kind: ConfigMap, metadata: {name: one}, data: {value: "${/random}"}}
        update: create-only
      - object: {apiVersion: v1, kind: ConfigMap, metadata: {name: two}, data: {value: "${/random}"}}
        update: create-only
- assert:
  - {kind: ConfigMap, metadata: {name: one}, data: {value: {$save: first}}}
  - {kind: ConfigMap, metadata: {name: two}, data: {value: {$not: {$saved: first}}}}
---
name: a stale view shows the plugin what was, and then what is
steps:
- apply: {apiVersion: puppet.example.com/v1, kind: Puppet, metadata: {name: a}, spec: {logs: [old]}}
- stale
- patch: {kind: Puppet, metadata: {name: a}, spec: {logs: [new]}}
- expect: {logs: [{message: old}, {message: new}]}
---
name: a second apply removes what it leaves out, and keeps what a patch has set
steps:
- apply: {apiVersion: puppet.example.com/v1, kind: Puppet, metadata: {name: a}, spec: {one: 1, two: 2}}
- patch: {kind: Puppet, metadata: {name: a}, spec: {three: 3}}
- apply: {apiVersion: puppet.example.com/v1, kind: Puppet, metadata: {name: a}, spec: {one: 1}}
- assert: {kind: Puppet, spec: {$exactly: {one: 1, three: 3}}}
---
name: finalize holds the parent until its Job is done
steps:
- apply:
    apiVersion: puppet.example.com/v1
    kind: Puppet
    metadata: {name: a}
    spec:
      finalize:
        until: {/health/Job~1backup: ready}
        children:
        - apiVersion: batch/v1
          kind: Job
          metadata: {name: backup}
          spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}
- delete: Puppet/a
- assert: {kind: Puppet, metadata: {deletionTimestamp: {$exists: true}}}
- ready: Job/backup
- absent: [Puppet/a, Job/backup]
---
name: a trap can be expected
allowTraps: true
steps:
- apply: {apiVersion: puppet.example.com/v1, kind: Puppet, metadata: {name: a}, spec: {trap: oops}}
- assert: {kind: Puppet, status: {conditions: [{type: Reconciled, reason: PluginTrapped}]}}
