apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: pintle-system
resources:
  - namespace.yaml
  - pluginstatus.yaml
  - rbac.yaml
  - host.yaml
  - service.yaml
labels:
  - pairs:
      app.kubernetes.io/name: pintle
