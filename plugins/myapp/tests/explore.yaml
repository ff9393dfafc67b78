objects:
- ../../../examples/myapp.yaml
# A generated name is often this one.
- {apiVersion: v1, kind: ConfigMap, metadata: {name: alpha}, data: {MODE: a}}
