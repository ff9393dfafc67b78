objects: [../../../examples/sampledb.yaml]
exceptions:
- check: endsTheSame
  edited: spec.storageClassName
  kind: PersistentVolumeClaim
  field: spec.storageClassName
  reason: A volume keeps the class that it was made with.
- check: endsTheSame
  kind: PersistentVolumeClaim
  edited: spec.backup
  field: spec.resources.requests.storage
  reason: The backup volume never shrinks, also when its size leaves the spec.
