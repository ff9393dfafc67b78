apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
# Only this cluster's own network can reach the kubelet.
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
clusterDNS: [10.200.0.1]
clusterDomain: cluster.local
resolvConf: ""
volumePluginDir: /run/flex
# The machine is not the kubelet's to manage.
cgroupsPerQOS: false
enforceNodeAllocatable: []
failSwapOn: false
failCgroupV1: false
oomScoreAdj: 0
evictionHard: {memory.available: 1Mi}
localStorageCapacityIsolation: false
