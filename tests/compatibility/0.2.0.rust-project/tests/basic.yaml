# `pintle test` runs the scenarios in this folder.
name: the ConfigMap follows the message
steps:
- apply: ../sample.yaml
- patch:
    kind: KeptRust
    metadata: {name: sample}
    spec: {message: Goodbye}
- assert:
    kind: ConfigMap
    metadata: {name: sample}
    data: {message: Goodbye}
- delete: KeptRust/sample
- absent: ConfigMap/sample
