# Closes the host's ports to all but the sources in policy.yaml. Add your API server's addresses there first.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - policy.yaml
