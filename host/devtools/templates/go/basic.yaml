name: the ConfigMap follows the message
steps:
- apply: ../sample.yaml
- assert: {kind: ConfigMap, metadata: {name: sample}, data: {message: Hello}}
- patch: {apiVersion: PLUGIN_GROUP/PLUGIN_VERSION, kind: "PluginKind", metadata: {name: sample}, spec: {message: Goodbye}}
- assert: {kind: ConfigMap, metadata: {name: sample}, data: {message: Goodbye}}
