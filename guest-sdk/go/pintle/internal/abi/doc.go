// Package abi joins package contract to the host by the component model's canonical ABI. It is the only one that uses
// unsafe, which that ABI needs: values cross as addresses in the plugin's memory.
//
// It is not generated, because wit-bindgen's Go bindings take the host's arguments from the garbage-collected heap.
// A collection that starts there reads the clock, which a component may not do while the host copies values in.
package abi
