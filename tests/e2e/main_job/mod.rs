//! Three operators, loaded from a registry, reconciling their samples.
