//! Reads YAML and JSON as people save them, and as kubectl would.
