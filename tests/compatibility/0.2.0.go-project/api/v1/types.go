// Package v1 has the types of KeptGo. `pintle build` makes the CRD from them, with controller-gen.
//
// +groupName=example.com
// +versionName=v1
package v1

import "pintle.dev/pintle/metav1"

// KeptGo is a message, kept in a ConfigMap.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=keptgos
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.message`
type KeptGo struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +required
	Spec KeptGoSpec `json:"spec"`

	// +optional
	Status KeptGoStatus `json:"status,omitzero"`
}

// KeptGoSpec is what the user asks for.
type KeptGoSpec struct {
	// The text to keep.
	// +kubebuilder:validation:MinLength=1
	Message string `json:"message"`
}

// KeptGoStatus is what the operator last did.
type KeptGoStatus struct {
	// The text that is kept.
	Message string `json:"message,omitempty"`
}
