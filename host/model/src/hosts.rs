//! The hosts that a plugin may reach.
