name: a CronTab gets its CronJob, and shows when it runs next
time: 2030-01-01T00:00:00Z
steps:
- apply: objects/report.yaml
- snapshot: report
- expect: {requeueAfter: {CronTab/report: 6h30m}}
- wait: 7h
- assert:
    kind: CronTab
    metadata: {name: report}
    status: {nextScheduleTime: "2030-01-02T06:30:00Z"}
- expect: {writes: []}
---
name: a suspended CronTab has no next run
steps:
- apply: objects/report.yaml
- patch: {kind: CronTab, metadata: {name: report}, spec: {suspend: true}}
- assert:
  - {kind: CronJob, metadata: {name: report}, spec: {suspend: true}}
  - {kind: CronTab, metadata: {name: report}, status: {nextScheduleTime: null}}
---
name: a schedule that Kubernetes would refuse is denied
steps:
- apply: objects/report.yaml
- admit:
    patch: {kind: CronTab, metadata: {name: report}, spec: {cronSpec: "61 * * * *"}}
    denied: {$contains: spec.cronSpec}
- assert: {kind: CronJob, metadata: {name: report}, spec: {schedule: 30 6 * * *}}
---
name: the CronJob comes back if it is deleted, and goes with its CronTab
steps:
- apply: objects/report.yaml
- delete: CronJob/report
- expect: {writes: [created CronJob/report]}
- delete: CronTab/report
- absent: CronJob/report
