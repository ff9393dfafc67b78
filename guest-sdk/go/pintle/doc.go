// Package pintle writes Kubernetes operators as Pintle plugins.
//
// An operator is one function: the parent and its observed children go in, and the [Desired] state comes out. The host
// watches, applies, prunes and retries. Every call runs in a fresh instance, so a plugin has no state but what is in
// the cluster.
//
// A plugin is a main package that passes a [Plugin] to [Serve]. Its types are plain structs with JSON tags, such as
// those of k8s.io/api or of a Kubebuilder project. `pintle build` makes the CRDs from their +kubebuilder markers.
//
// The SDK imports only the standard library. Its other packages are:
//
//   - kinds: the common built-in kinds, for a plugin that does without k8s.io/api
//   - metav1: object metadata, for one that does without k8s.io/apimachinery
//   - patterns: generated Secrets, run-once Jobs and rolling updates
//   - pintlehttp: an HTTP client
//   - pintletest: runs a plugin under `go test`
package pintle
