//! Write Kubernetes operators as Pintle plugins.
