apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: pintle
  namespace: pintle-system
  labels: {app.kubernetes.io/name: pintle}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: pintle}
  policyTypes: [Ingress]
  ingress:
    # An API server that calls through Konnectivity comes from kube-system. For any other, add an ipBlock.
    - ports: [{port: 9443}]
      from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: kube-system}
    # For scraping. A NetworkPolicy never blocks the kubelet's probes.
    - ports: [{port: 8080}]
      from:
        - namespaceSelector: {}
