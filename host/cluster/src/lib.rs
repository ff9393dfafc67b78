//! Everything that Pintle says to Kubernetes.
