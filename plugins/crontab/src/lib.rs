//! Runs a command on a schedule.
