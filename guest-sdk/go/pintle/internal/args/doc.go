// Package args gives a plugin a program name. The sandbox passes no arguments, and klog, which k8s.io/api imports,
// reads os.Args[0] as it starts.
package args
