# `pintle test` runs the scenarios in this folder.
name: the sample gets a ConfigMap
steps:
- apply: ../sample.yaml
- assert:
    kind: ConfigMap
    metadata: {name: sample}
- delete: PluginKind/sample
- absent: ConfigMap/sample
