package args

import _ "unsafe" // For go:linkname.

// Package os copies os.Args from here. Go starts each package as soon as its imports have started, in the order of
// their paths, so this one, which imports nothing, starts before "syscall" and therefore before "os".
//
//go:linkname argslice runtime.argslice
var argslice []string

func init() {
	if len(argslice) == 0 {
		argslice = []string{"plugin"}
	}
}
