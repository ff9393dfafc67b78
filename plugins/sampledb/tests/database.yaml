name: a crash among the first writes costs neither a password nor a member
steps:
- crash: {afterWrites: 4}
- apply: {apiVersion: example.com/v1, kind: SampleDB, metadata: {name: shop}, spec: {size: 1}}
- assert:
  - {kind: Secret, metadata: {name: shop-credentials}, data: {password: {$save: password}}}
  - {kind: ConfigMap, metadata: {name: shop-record}}
  - {kind: StatefulSet, metadata: {name: shop-0}}
  - {kind: SampleDB, status: {phase: Pending}}
- restart
- expect: {writes: []}
- assert: {kind: Secret, metadata: {name: shop-credentials}, data: {password: {$saved: password}}}
---
name: a setting that durability depends on is denied
steps:
- admit:
    apply: {apiVersion: example.com/v1, kind: SampleDB, metadata: {name: shop}, spec: {parameters: {fsync: "off"}}}
    denied: {$contains: fsync}
- absent: {kind: SampleDB}
---
name: the backups outlive the database
steps:
- apply:
    apiVersion: example.com/v1
    kind: SampleDB
    metadata: {name: shop}
    spec: {backup: {schedule: 0 3 * * *}}
- delete: SampleDB/shop
- absent: [SampleDB/shop, PersistentVolumeClaim/shop-0, {kind: StatefulSet}]
- assert: {kind: PersistentVolumeClaim, metadata: {name: shop-backups}}
