// Package metav1 has the types that every object needs, under the names that k8s.io/apimachinery/pkg/apis/meta/v1 gives
// them. A plugin that imports it in place of that package is a fraction of the size, and starts several times as fast.
//
// `pintle build` shows it to controller-gen as that package, so it must import only the standard library.
package metav1

import (
	"encoding/json"
	"time"
)

// TypeMeta is the kind of an object.
type TypeMeta struct {
	// The group and version of the object's kind.
	APIVersion string `json:"apiVersion,omitempty"`
	// The object's kind, in CamelCase.
	Kind string `json:"kind,omitempty"`
}

// ObjectMeta is the metadata of an object.
type ObjectMeta struct {
	Name              string            `json:"name,omitempty"`
	GenerateName      string            `json:"generateName,omitempty"`
	Namespace         string            `json:"namespace,omitempty"`
	UID               string            `json:"uid,omitempty"`
	ResourceVersion   string            `json:"resourceVersion,omitempty"`
	Generation        int64             `json:"generation,omitempty"`
	CreationTimestamp Time              `json:"creationTimestamp,omitzero"`
	DeletionTimestamp *Time             `json:"deletionTimestamp,omitempty"`
	Labels            map[string]string `json:"labels,omitempty"`
	Annotations       map[string]string `json:"annotations,omitempty"`
	OwnerReferences   []OwnerReference  `json:"ownerReferences,omitempty"`
	Finalizers        []string          `json:"finalizers,omitempty"`
}

// OwnerReference names an object that owns another.
type OwnerReference struct {
	APIVersion         string `json:"apiVersion"`
	Kind               string `json:"kind"`
	Name               string `json:"name"`
	UID                string `json:"uid"`
	Controller         *bool  `json:"controller,omitempty"`
	BlockOwnerDeletion *bool  `json:"blockOwnerDeletion,omitempty"`
}

// Time is an instant. It is written as Kubernetes writes times: in UTC, to the second, and as null if it is zero.
//
// +kubebuilder:validation:Type=string
// +kubebuilder:validation:Format=date-time
type Time struct {
	time.Time `json:"-"`
}

// NewTime wraps a time.
func NewTime(instant time.Time) Time {
	return Time{instant}
}

// MarshalJSON implements json.Marshaler.
func (t Time) MarshalJSON() ([]byte, error) {
	if t.IsZero() {
		return []byte("null"), nil
	}
	return t.UTC().Truncate(time.Second).MarshalJSON()
}

// Duration is written as Go writes one, such as "1h30m".
//
// +kubebuilder:validation:Type=string
type Duration struct {
	time.Duration `json:"-"`
}

// MarshalJSON implements json.Marshaler.
func (d Duration) MarshalJSON() ([]byte, error) {
	return json.Marshal(d.String())
}

// UnmarshalJSON implements json.Unmarshaler.
func (d *Duration) UnmarshalJSON(data []byte) error {
	text := d.String()
	err := json.Unmarshal(data, &text)
	if err == nil {
		d.Duration, err = time.ParseDuration(text)
	}
	return err
}

// ConditionStatus says whether a condition holds.
type ConditionStatus string

// The values of a ConditionStatus.
const (
	ConditionTrue    ConditionStatus = "True"
	ConditionFalse   ConditionStatus = "False"
	ConditionUnknown ConditionStatus = "Unknown"
)

// Condition is one aspect of an object's state.
type Condition struct {
	// The aspect, in one CamelCase word.
	Type string `json:"type"`
	// True, False or Unknown.
	Status ConditionStatus `json:"status"`
	// The generation that it describes.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// When the status last changed.
	LastTransitionTime Time `json:"lastTransitionTime"`
	// The cause, in one CamelCase word.
	Reason string `json:"reason"`
	// The cause in full.
	Message string `json:"message"`
}
