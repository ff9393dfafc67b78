//! Pulls, pushes, verifies and caches Pintle plugins.
