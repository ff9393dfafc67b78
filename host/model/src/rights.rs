//! The narrowest RBAC under which a plugin runs.
