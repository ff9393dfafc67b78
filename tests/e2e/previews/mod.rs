//! Commands that run a plugin and write nothing.
