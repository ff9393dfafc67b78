image:
  repository: pintle
  # The chart's appVersion when empty.
  tag: ""
  # Takes the place of the tag when set.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# One leads, and the others stand by.
replicas: 2
# Each name adds a Deployment that serves the registrations labelled pintle.dev/shard=NAME.
shards: []
# Serve plugins' admission and conversion. The API server must be able to reach the Pods on port 9443.
webhooks: true

networkPolicy:
  # Close the host's ports to all but these sources, which are NetworkPolicy peers.
  enabled: false
  # An API server that calls through Konnectivity comes from kube-system. For any other, give an ipBlock.
  webhookFrom:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: kube-system}
  # Who may scrape metrics. Empty admits nobody. The kubelet's probes always pass.
  adminFrom:
    - namespaceSelector: {}

# Refuse any plugin whose registration has no publicKey.
requireSignatures: false
# Hosts, or hosts with leading path segments, that plugins may come from. Empty allows all.
allowedRegistries: []
# PEM certificates to trust for registries, besides the image's own.
registryCA: ""
# Where to send traces, such as http://collector.monitoring:4318.
otlpEndpoint: ""

cache:
  # An existing claim for the cache, so that a new Pod needs no registry.
  # The replicas share it, so it must be ReadWriteMany unless they run on one node.
  claim: ""

# The limit leaves room for compiling a large plugin, which takes far more than running it.
resources:
  requests: {cpu: 100m, memory: 128Mi}
  limits: {cpu: "2", memory: 2Gi}
# What the host and its plugins may use together, such as 1Gi. Empty means the memory limit above.
memoryBudget: ""
# Where the platform assigns ids, as OpenShift does, set the three to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
nodeSelector: {kubernetes.io/os: linux}
tolerations: []
affinity: {}
priorityClassName: ""
podAnnotations: {}

extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
