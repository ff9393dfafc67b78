name: the samples are reconciled
steps:
- apply: ../sample.yaml
- assert:
    apiVersion: PLUGIN_GROUP/PLUGIN_VERSION
    kind: "PluginKind"
    status: {conditions: [{type: Reconciled, status: "True"}]}
