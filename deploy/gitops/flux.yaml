# Flux waits for a plugin to run, and then for the objects that it serves. Change the source, paths and names.
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: plugins
  namespace: flux-system
spec:
  interval: 10m
  sourceRef: {kind: GitRepository, name: flux-system}
  path: ./plugins # What `pintle manifest` printed.
  prune: true
  # A ConfigMap has no status, so name the PluginStatus that the host keeps for it. `wait: true` would ignore this.
  healthChecks:
    - {apiVersion: pintle.dev/v1, kind: PluginStatus, namespace: pintle-system, name: crontab}
  healthCheckExprs:
    - apiVersion: pintle.dev/v1
      kind: PluginStatus
      current: status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: workloads
  namespace: flux-system
spec:
  interval: 10m
  sourceRef: {kind: GitRepository, name: flux-system}
  path: ./workloads
  prune: true
  dependsOn:
    - name: plugins
  # Parents have observedGeneration, Ready and Stalled, which Flux reads with no further help.
  wait: true
