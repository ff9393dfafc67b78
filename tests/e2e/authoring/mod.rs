//! Making a plugin: new, build and dev.
