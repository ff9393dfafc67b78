//! Registries, signatures, identities and the install.
