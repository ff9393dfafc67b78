//! A private Kubernetes control plane and registry on loopback.
