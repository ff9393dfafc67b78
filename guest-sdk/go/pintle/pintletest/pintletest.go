// Package pintletest calls a plugin's hooks under `go test`, with no cluster and no Wasm.
//
// A call takes the way through the SDK that it takes under the host, so a test sees the very JSON that the host would.
// What the host then does with it, such as pruning, ordering and judging health, is for the scenarios of `pintle test`.
package pintletest

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

	"pintle.dev/pintle"
	"pintle.dev/pintle/internal/contract"
	"pintle.dev/pintle/internal/tree"
)

// Env is what a plugin finds when it is called. Only Plugin must be set. Objects, here and in its methods, are anything
// that pintle.Child.Object may hold; those with no namespace are in the parent's.
//
// A mistake in the test itself, such as an object of no known kind, is a panic.
type Env struct {
	Plugin pintle.Plugin
	// Children are those that exist. [Env.Apply] changes them as a reply asks.
	Children []Observed
	// Objects are what reads find.
	Objects []any
	// Now is the time. If it is left out, it is the start of 2030.
	Now    time.Time
	DryRun bool
	// Config and Secrets are the registration's config and configSecret.
	Config        any
	Secrets       map[string][]byte
	WriteFailures []pintle.WriteFailure
	// NotServed are the kinds that the cluster lacks. It serves every other.
	NotServed []pintle.Kind
	// ServerVersion is that of Kubernetes 1.34 if it is left out.
	ServerVersion pintle.ServerVersion
	// Requester is who asks in [Env.Admit].
	Requester *pintle.User
	// HTTP answers every request. If it is nil, they are denied.
	HTTP http.Handler

	// Logs, Events, Gauges and TLS are what the last call said and set.
	Logs   []string
	Events []Event
	Gauges map[string]float64
	TLS    pintle.TLS

	// random has a fixed seed, so that a test gives the same passwords on every run.
	random   rand.ChaCha8
	isSeeded bool
}

// Observed is a child that exists. The zero Health is ready.
type Observed struct {
	Object  any
	Health  pintle.Health
	Message string
}

// Event is one that a plugin recorded.
type Event struct {
	Warning         bool
	Reason, Message string
}

// Reconcile calls the Reconcile function of the parent's controller. Its error is the plugin's own.
func (e *Env) Reconcile(parent any) (*Reply, error) {
	return e.pass(parent, contract.GuestOf(e.Plugin).Reconcile)
}

// Finalize calls the Finalize function of the parent's controller.
func (e *Env) Finalize(parent any) (*Reply, error) {
	return e.pass(parent, contract.GuestOf(e.Plugin).Finalize)
}

type hook func(contract.Host, []byte, []contract.Observed) (*contract.Desired, *contract.Failure)

func (e *Env) pass(parent any, call hook) (*Reply, error) {
	h := e.newHost(parent)
	var children []contract.Observed
	for _, child := range e.Children {
		object := h.placed(child.Object, "children")
		children = append(children, contract.Observed{
			ID:      contract.ObjectID(pintle.IDOf(object)),
			Object:  tree.Text(object),
			Health:  uint8(child.Health),
			Message: child.Message,
		})
	}
	desired, failure := call(h, h.parent, children)
	if failure != nil {
		return nil, failure.Cause
	}
	reply := newReply(desired)
	for _, child := range reply.Children {
		if id := pintle.IDOf(child.Object); h.declared("children", id.APIVersion, id.Kind) == nil {
			return nil, pintle.Invalid("InvalidReply", "the controller does not list the kind of %s in Children", id)
		}
	}
	return reply, nil
}

// Admit calls the Admit function with a pointer to an object, which then has the changes that were made. old is nil for
// a create.
func (e *Env) Admit(object, old any) (warnings []string, err error) {
	h := e.newHost(object)
	h.isAdmitting = true
	var oldText []byte
	if old != nil {
		oldText = tree.Text(e.parentOf(old))
	}
	changed, warnings, failure := contract.GuestOf(e.Plugin).Admit(h, h.parent, oldText)
	if failure != nil {
		return nil, failure.Cause
	}
	if changed != nil {
		replace(object, changed)
	}
	return warnings, nil
}

// Convert converts an object to another version, and reads the result into a pointer.
func (e *Env) Convert(object any, apiVersion string, into any) error {
	converted, failure := contract.GuestOf(e.Plugin).Convert(tree.Text(mapOf(object)), apiVersion)
	if failure != nil {
		return failure.Cause
	}
	return json.Unmarshal(converted, into)
}

// Apply makes the children those of a reply, as the host would once nothing waits. A child that is written is ready,
// and has no status; change it in [Env.Children] to see what the plugin does next.
func (e *Env) Apply(reply *Reply) {
	var next []Observed
	for _, old := range e.Children {
		id := pintle.IDOf(old.Object)
		wanted := reply.Child(id)
		isKept := wanted != nil && wanted.Update == pintle.UpdateCreateOnly || slices.ContainsFunc(reply.Keep, names(id))
		if isKept || wanted == nil && !isPruned(old.Object) && !slices.ContainsFunc(reply.Remove, names(id)) {
			next = append(next, old)
		}
	}
	for _, child := range reply.Children {
		isSame := func(kept Observed) bool { return names(pintle.IDOf(kept.Object))(pintle.IDOf(child.Object)) }
		if !slices.ContainsFunc(next, isSame) {
			next = append(next, Observed{Object: stored(child)})
		}
	}
	e.Children = next
}

// Child returns the existing child with an ID, so that a test can change it. It is nil if there is none.
func (e *Env) Child(id pintle.ObjectID) *Observed {
	for i, child := range e.Children {
		if names(id)(pintle.IDOf(child.Object)) {
			return &e.Children[i]
		}
	}
	return nil
}

// removalKey is where the host notes a child's removal policy.
const removalKey = "pintle.dev/removal"

func stored(child pintle.Child) pintle.Map {
	object := mapOf(child.Object)
	kind := pintle.IDOf(object).Kind
	holdsData := kind == "PersistentVolumeClaim" || kind == "Namespace" || kind == "CustomResourceDefinition"
	policies := []string{"prune", "prune", "with-parent", "after-finalize", "retain"}
	if holdsData {
		policies[pintle.RemovalStandard] = "with-parent"
	}
	tree.Within(object, "metadata", "annotations")[removalKey] = policies[child.Removal]
	tree.Within(object, "metadata")["resourceVersion"] = "1"
	return object
}

func isPruned(object any) bool {
	policy := tree.String(mapOf(object), "metadata", "annotations", removalKey)
	return policy == "" || policy == "prune"
}

// names returns a test for the IDs of one object. An ID with no namespace matches any.
func names(id pintle.ObjectID) func(pintle.ObjectID) bool {
	return func(other pintle.ObjectID) bool {
		return id.Name == other.Name && isSameKind(id.APIVersion, id.Kind, other.APIVersion, other.Kind) &&
			(id.Namespace == other.Namespace || id.Namespace == "" || other.Namespace == "")
	}
}

func isSameKind(apiVersion, kind, otherAPIVersion, otherKind string) bool {
	return kind == otherKind && pintle.Kind{APIVersion: apiVersion}.Group() == pintle.Kind{APIVersion: otherAPIVersion}.Group()
}

func mapOf(object any) pintle.Map {
	fields, err := pintle.MapOf(object)
	if err != nil {
		panic(fmt.Sprintf("pintletest: %v", err))
	}
	return fields
}
