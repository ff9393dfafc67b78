name: the sample gets a ConfigMap
steps:
- apply: ../sample.yaml
- assert: {kind: ConfigMap, metadata: {name: sample}}
