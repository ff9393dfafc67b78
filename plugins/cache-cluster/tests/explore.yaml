objects: [objects/pool.yaml]
exceptions:
- check: recovers
  message: volumes cannot shrink
  reason: Kubernetes cannot shrink a volume, so the parent says so until the size is put back.
