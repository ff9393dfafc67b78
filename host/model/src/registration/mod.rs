//! The keys of a registration ConfigMap.
