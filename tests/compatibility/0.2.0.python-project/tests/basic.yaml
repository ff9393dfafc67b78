# `pintle test` runs the scenarios in this folder.
name: the ConfigMap follows the message
steps:
- apply: ../sample.yaml
- patch:
    kind: KeptPython
    metadata: {name: sample}
    spec: {message: Goodbye}
- assert:
    kind: ConfigMap
    metadata: {name: sample}
    data: {message: Goodbye}
- delete: KeptPython/sample
- absent: ConfigMap/sample
