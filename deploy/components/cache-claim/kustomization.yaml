# Keeps the cache on the claim pintle-cache, which you create, so that a new Pod needs no registry.
# The replicas share it, so it must be ReadWriteMany unless they run on one node.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: Deployment, labelSelector: app.kubernetes.io/name=pintle}
    patch: |
      - op: replace
        path: /spec/template/spec/volumes/0
        value: {name: cache, persistentVolumeClaim: {claimName: pintle-cache}}
      # The cache goes to TMPDIR if no folder on the claim can be made private.
      - op: add
        path: /spec/template/spec/volumes/1
        value: {name: cache-fallback, emptyDir: {}}
      - op: add
        path: /spec/template/spec/containers/0/volumeMounts/1
        value: {name: cache-fallback, mountPath: /var/cache/pintle-fallback}
      - op: add
        path: /spec/template/spec/containers/0/env/1
        value: {name: TMPDIR, value: /var/cache/pintle-fallback}
