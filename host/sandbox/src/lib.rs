//! Runs Pintle plugins as limited WebAssembly components.
