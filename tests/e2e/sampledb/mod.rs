//! SampleDB, without Pods.
