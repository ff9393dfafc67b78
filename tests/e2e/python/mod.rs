//! Plugins written in Python.
