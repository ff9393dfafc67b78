//! The ways in which operators fail in the field.
