name: the ServiceMonitor comes with its kind, and the password stays
discovery: {served: {monitoring.coreos.com/v1/ServiceMonitor: false}}
steps:
- apply: objects/pool.yaml
- absent: {kind: ServiceMonitor}
- assert: {kind: Secret, data: {password: {$save: password}}}
- set: {discovery: {served: {monitoring.coreos.com/v1/ServiceMonitor: true}}}
- expect: {writes: [created ServiceMonitor/pool]}
- restart
- assert: {kind: Secret, data: {password: {$saved: password}}}
---
name: a bound claim grows, and none shrinks
objects:
- apiVersion: storage.k8s.io/v1
  kind: StorageClass
  metadata: {name: fast}
  provisioner: example.com/fast
  allowVolumeExpansion: true
- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata:
    name: data-pool-0
    labels: {app.kubernetes.io/name: cache-cluster, app.kubernetes.io/instance: pool}
  spec: {storageClassName: fast, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
steps:
- ready: PersistentVolumeClaim/data-pool-0
- apply: objects/pool.yaml
- patch: {kind: CacheCluster, metadata: {name: pool}, spec: {storage: 2Gi}}
- assert:
  - {kind: PersistentVolumeClaim, spec: {resources: {requests: {storage: 2Gi}}}}
  - {kind: StatefulSet, spec: {volumeClaimTemplates: [{spec: {resources: {requests: {storage: 2Gi}}}}]}}
  - {kind: CacheCluster, status: {conditions: [{type: Resizing, status: "True"}]}}
- patch: {kind: CacheCluster, metadata: {name: pool}, spec: {storage: 1Gi}}
- assert: {kind: CacheCluster, status: {conditions: [{type: Reconciled, message: {$contains: cannot shrink}}]}}
