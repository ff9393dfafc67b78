package main

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	hashAnnotation = "example.com/spec-hash"
	fieldOwner     = client.FieldOwner("peer")
	validation     = client.FieldValidation(metav1.FieldValidationIgnore)
)

type object = map[string]any

// child is what a parent wants of one object.
type child struct {
	kind   schema.GroupVersionKind
	name   string
	labels map[string]string
	spec   object
}

// writer writes for one parent.
type writer struct {
	client.Client
	parent client.Object
	kind   schema.GroupVersionKind
}

// ensure applies a child unless the cached one was made from the same spec, and leaves the object in live.
func (w writer) ensure(ctx context.Context, wanted child, live client.Object) error {
	key := client.ObjectKey{Namespace: w.parent.GetNamespace(), Name: wanted.name}
	if err := w.Get(ctx, key, live); client.IgnoreNotFound(err) != nil {
		return err
	}
	hash := checksum(wanted.spec)
	if live.GetAnnotations()[hashAnnotation] == hash {
		return nil
	}
	live.SetNamespace(key.Namespace)
	live.SetName(key.Name)
	metadata := metav1.ObjectMeta{
		Name:            wanted.name,
		Labels:          wanted.labels,
		Annotations:     map[string]string{hashAnnotation: hash},
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(w.parent, w.kind)},
	}
	patch := applying(wanted.kind, object{"metadata": metadata, "spec": wanted.spec})
	return w.Patch(ctx, live, patch, fieldOwner, client.ForceOwnership, validation)
}

func (w writer) applyStatus(ctx context.Context, status any) error {
	patch := applying(w.kind, object{"status": status})
	return w.Status().Patch(ctx, w.parent, patch, fieldOwner, client.ForceOwnership, validation)
}

// conditions returns the parent's two conditions, with the times of those that have not changed.
func (w writer) conditions(before []metav1.Condition, isReady bool) []metav1.Condition {
	reconciled := metav1.Condition{Type: "Reconciled", Status: metav1.ConditionTrue, Reason: "Succeeded"}
	ready := metav1.Condition{Type: "Ready", Status: metav1.ConditionTrue, Reason: "Ready"}
	if !isReady {
		ready.Status, ready.Reason = metav1.ConditionFalse, "Progressing"
	}
	conditions := append([]metav1.Condition(nil), before...)
	for _, condition := range []metav1.Condition{reconciled, ready} {
		condition.ObservedGeneration = w.parent.GetGeneration()
		meta.SetStatusCondition(&conditions, condition)
	}
	return conditions
}

func applying(kind schema.GroupVersionKind, body object) client.Patch {
	body["apiVersion"], body["kind"] = kind.ToAPIVersionAndKind()
	return client.RawPatch(types.ApplyPatchType, encode(body))
}

func checksum(value any) string {
	sum := sha256.Sum256(encode(value))
	return hex.EncodeToString(sum[:16])
}

func encode(value any) []byte {
	text, err := json.Marshal(value)
	utilruntime.Must(err)
	return text
}
