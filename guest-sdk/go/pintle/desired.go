package pintle

import (
	"maps"
	"time"
)

// Desired is all that a parent should have. A child that is left out is deleted, as far as its [Removal] allows.
type Desired struct {
	Children []Child
	// Keep are existing children to leave exactly as they are.
	Keep []ObjectID
	// Remove are children to delete now, whatever their removal policy and however their siblings fare.
	Remove []ObjectID
	// Patches hold fields on objects that are not children. A patch that is left out is released.
	Patches []Patch
	// Evict are Pods to evict as soon as their disruption budgets allow. It needs [FeatureEvict].
	Evict []Eviction

	// Status is the parent's status, usually its own struct. With no status and no condition, the previous one stands.
	// The host fills in observedGeneration and the conditions' times.
	Status any
	// Conditions join those of Status, in place of any of the same type. Without a Ready from the plugin, the host
	// derives it from the children.
	Conditions []Condition
	// Labels and Annotations are held on the parent for as long as replies have them. They need
	// [Controller.WritesMetadata].
	Labels, Annotations map[string]string

	// RequeueAfter, if above zero, asks to be called again after this delay, even if nothing changes.
	RequeueAfter time.Duration
	// RequeueAt, if set, asks to be called again at this time. The earlier of the two wins.
	RequeueAt time.Time
	// RequeueOnStatusChange asks for one more call if this reply changes the status, which otherwise brings none. It is
	// for a plugin that acts on the status that it returned last.
	RequeueOnStatusChange bool
}

// Merge adds all of another reply. Its status, if it has one, replaces this one's.
func (d *Desired) Merge(other Desired) {
	d.Children = append(d.Children, other.Children...)
	d.Keep = append(d.Keep, other.Keep...)
	d.Remove = append(d.Remove, other.Remove...)
	d.Patches = append(d.Patches, other.Patches...)
	d.Evict = append(d.Evict, other.Evict...)
	d.Conditions = append(d.Conditions, other.Conditions...)
	d.Labels = union(d.Labels, other.Labels)
	d.Annotations = union(d.Annotations, other.Annotations)
	d.RequeueOnStatusChange = d.RequeueOnStatusChange || other.RequeueOnStatusChange
	if other.Status != nil {
		d.Status = other.Status
	}
	if other.RequeueAfter > 0 && (d.RequeueAfter <= 0 || other.RequeueAfter < d.RequeueAfter) {
		d.RequeueAfter = other.RequeueAfter
	}
	if !other.RequeueAt.IsZero() && (d.RequeueAt.IsZero() || other.RequeueAt.Before(d.RequeueAt)) {
		d.RequeueAt = other.RequeueAt
	}
}

func union(a, b map[string]string) map[string]string {
	if len(b) == 0 {
		return a
	}
	both := make(map[string]string, len(a)+len(b))
	maps.Copy(both, a)
	maps.Copy(both, b)
	return both
}

// Child is an object that the parent should have, and how the host is to treat it.
type Child struct {
	// Object is a struct of k8s.io/api or of a type given to [Register], a pointer to one, a [Map] from [Kind.Object],
	// or anything else that encoding/json writes as an object with its apiVersion and kind. It needs no namespace, and
	// may have no owner reference: the host sets both.
	//
	// Only what is set is applied. Nulls are left out, and so are zero structs that are tagged omitempty. A
	// resourceVersion makes the write conditional on that version.
	Object  any
	Update  Update
	Removal Removal
	// After has it written only once these children of the same reply are as desired and ready.
	After []ObjectID
	// YieldedFields has JSON pointers, such as "/spec/replicas", to fields that are left alone while another manager, such as
	// an autoscaler, owns them.
	YieldedFields []string
	// OrphanDependents leaves its dependents in place when the host deletes or replaces it, such as a StatefulSet's
	// Pods. It needs [FeatureOrphan].
	OrphanDependents bool
	// ReadyWhen is a CEL expression over self, such as "self.status.phase == 'Bound'", that says when it is ready. It
	// needs [FeatureReadyWhen].
	ReadyWhen string
}

// Children returns a [Child] with the default policies for each object.
func Children(objects ...any) []Child {
	children := make([]Child, len(objects))
	for i, object := range objects {
		children[i].Object = object
	}
	return children
}

// Update is what the host does when a child exists and differs.
type Update uint8

const (
	// UpdateApply keeps the object as returned, and undoes drift. It is the default.
	UpdateApply Update = iota
	// UpdateCreateOnly creates it when absent and never changes it.
	UpdateCreateOnly
	// UpdateReplace is like UpdateApply, but deletes and recreates it when an immutable field must change.
	UpdateReplace
)

// Removal is when the host deletes a child.
type Removal uint8

const (
	// RemovalStandard is RemovalWithParent for a PersistentVolumeClaim, Namespace or CRD, and else RemovalPrune. It
	// is the default.
	RemovalStandard Removal = iota
	// RemovalPrune deletes it when it is no longer returned, or with its parent.
	RemovalPrune
	// RemovalWithParent deletes it only with its parent.
	RemovalWithParent
	// RemovalAfterFinalize deletes it with its parent, but only once Finalize is done, even under foreground deletion.
	RemovalAfterFinalize
	// RemovalRetain never deletes it: it outlives its parent.
	RemovalRetain
)

// Patch holds fields on somebody else's object for as long as replies have it. It never creates or deletes its target.
type Patch struct {
	// Object has the target's name and the fields to hold, in any form that [Child.Object] takes. Every zero field of
	// a struct is left out; to hold one at zero, use a pointer or a [Map]. With a UID, it never reaches a later
	// namesake.
	Object any
	// OfParent makes the parent the target. Object then needs no kind or name.
	OfParent    bool
	Subresource Subresource
	// Force takes fields that another manager holds. Without it, the patch fails and the parent names that manager.
	Force bool
	// LeaveOnRelease leaves the fields as they are when the patch is left out or the parent goes. Without it, they are
	// removed.
	LeaveOnRelease bool
}

// Subresource is a part of an object that is written by a request of its own.
type Subresource string

const (
	// SubresourceStatus is for a patch of fields under status.
	SubresourceStatus Subresource = "status"
	// SubresourceScale is for a patch of spec.replicas.
	SubresourceScale Subresource = "scale"
)

// Eviction names a Pod. Its UID keeps a later Pod of that name from being evicted.
type Eviction struct {
	// Namespace is empty for the parent's.
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	UID       string `json:"uid"`
}

// Condition is one aspect of the parent's state. For one that is Unknown, use the conditions of [Desired.Status].
type Condition struct {
	// Type and Reason are each one CamelCase word.
	Type    string
	Status  bool
	Reason  string
	Message string
}

// Ready says that the parent is ready, however its children fare.
func Ready() Condition {
	return Condition{Type: "Ready", Status: true, Reason: "Ready"}
}

// NotReady says why the parent is not ready.
func NotReady(reason, message string) Condition {
	return Condition{Type: "Ready", Reason: reason, Message: message}
}

// Progress is how far [Controller.Finalize] has come. The zero value is only for returning beside an error.
type Progress struct {
	desired *Desired
	isDone  bool
}

// Pending has the reply applied like any other, and Finalize called again when something changes.
func Pending(desired Desired) Progress {
	return Progress{desired: &desired}
}

// Done lets the parent go.
func Done() Progress {
	return Progress{isDone: true}
}

// DoneWith lets the parent go once this last reply is carried out and its status is stored. While a write fails or a
// child waits for another, Finalize is called again.
func DoneWith(desired Desired) Progress {
	return Progress{desired: &desired, isDone: true}
}
