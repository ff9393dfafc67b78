//! The files of a new plugin, with the SDKs that it builds on.
