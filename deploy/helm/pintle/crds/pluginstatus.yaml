apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: pluginstatuses.pintle.dev
spec:
  group: pintle.dev
  scope: Namespaced
  names:
    kind: PluginStatus
    listKind: PluginStatusList
    plural: pluginstatuses
    singular: pluginstatus
    shortNames: [plugins]
  versions:
    - name: v1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
        - {name: Version, type: string, jsonPath: .status.version}
        - {name: Kind, type: string, jsonPath: .status.parentKind}
        - {name: Parents, type: integer, jsonPath: .status.objects.parents}
        - {name: Failing, type: integer, jsonPath: .status.objects.failing}
        - {name: Image, type: string, jsonPath: .status.image}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Digest, type: string, jsonPath: .status.digest, priority: 1}
        - {name: Message, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].message', priority: 1}
      schema:
        openAPIV3Schema:
          description: The state of the Pintle registration of the same name. Only the host writes it.
          type: object
          properties:
            status:
              type: object
              # So that a newer host loses nothing on an older CRD.
              x-kubernetes-preserve-unknown-fields: true
              properties:
                image: {type: string, description: The image that runs.}
                digest: {type: string, description: The manifest digest of the image that runs.}
                plugin: {type: string, description: The plugin's own name.}
                version: {type: string, description: The plugin's own version.}
                parentKind: {type: string, description: The first kind that the plugin reconciles.}
                conditions:
                  description: Loaded tells of the image now asked for. Ready is false too when Loaded is.
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: {type: string}
                      status: {type: string, enum: ["True", "False", "Unknown"]}
                      reason: {type: string}
                      message: {type: string}
                      lastTransitionTime: {type: string, format: date-time}
                objects:
                  type: object
                  properties:
                    parents: {type: integer}
                    ready: {type: integer, description: Parents whose Ready condition is true.}
                    failing: {type: integer, description: Parents whose last pass failed.}
                    children: {type: integer}
                kinds:
                  description: The share of objects that each parent kind has, if there are several.
                  type: array
                  items:
                    type: object
                    properties:
                      group: {type: string}
                      kind: {type: string}
                      parents: {type: integer}
                      ready: {type: integer}
                      failing: {type: integer}
                      children: {type: integer}
                warnings:
                  description: What the host cannot do for this plugin, although it runs.
                  type: array
                  items: {type: string}
                running:
                  description: What a restart, a failover or an unregistration must remember.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  x-kubernetes-map-type: atomic
                rollout:
                  description: The staged rollout under way, or the last one that was rolled back.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  x-kubernetes-map-type: atomic
                  properties:
                    image: {type: string}
                    digest: {type: string}
                    phase: {type: string, description: "Shadow, Held, Progressing or RolledBack."}
                    message: {type: string}
                    step: {type: integer}
                    steps: {type: integer}
                    moved: {type: integer, description: Parents that the candidate serves.}
                rejectedDigests:
                  description: Digests that were rolled back, and that no staged rollout tries again.
                  type: array
                  items: {type: string}
