package pintle

import (
	"encoding/json"
	"fmt"
	"strings"

	"pintle.dev/pintle/internal/contract"
	"pintle.dev/pintle/internal/tree"
)

// Health is how a child is doing, as the host judges it.
type Health uint8

const (
	// HealthReady is for a child that is as its spec asks. A Job is ready when complete.
	HealthReady Health = iota
	// HealthProgressing is for one that is on its way.
	HealthProgressing
	// HealthFailed is for one that will not get there by itself.
	HealthFailed
	// HealthTerminating is for one that is being deleted.
	HealthTerminating
)

// Observed is a child as it now stands. Nothing of it is parsed until it is asked for. Its methods take nil for a child
// that does not exist.
type Observed struct {
	ID     ObjectID
	Health Health
	// Message says what a progressing child waits for, or why one has failed.
	Message string

	text []byte
}

func newObserved(child contract.Observed) *Observed {
	return &Observed{ID: ObjectID(child.ID), Health: Health(child.Health), Message: child.Message, text: child.Object}
}

// IsReady reports whether the child exists and is ready.
func (o *Observed) IsReady() bool {
	return o != nil && o.Health == HealthReady
}

// Decode reads the whole object into a pointer. It does nothing if the child does not exist.
func (o *Observed) Decode(into any) error {
	return o.Field("", into)
}

// Field reads the field at a JSON pointer, such as "/status/readyReplicas", into a pointer. It does nothing if the
// child or the field does not exist. For a kind with a Pod template, it is much quicker than reading the whole object.
func (o *Observed) Field(pointer string, into any) error {
	if pointer != "" && !strings.HasPrefix(pointer, "/") {
		panic(fmt.Sprintf("write %q as a JSON pointer, like /spec/replicas", pointer))
	}
	if o == nil {
		return nil
	}
	if found := tree.Find(o.text, pointer); found != nil {
		return decode(o.ID, found, into)
	}
	return nil
}

// Child returns the child with an ID, or nil. An ID with no namespace means the parent's, unless the only child of that
// name is elsewhere.
func (ctx *Context) Child(id ObjectID) *Observed {
	var found *Observed
	for _, child := range ctx.children {
		if child.ID.Name != id.Name || child.ID.Kind != id.Kind || groupOf(child.ID.APIVersion) != groupOf(id.APIVersion) {
			continue
		}
		if child.ID.Namespace == id.Namespace {
			return newObserved(child)
		}
		if id.Namespace == "" && (found == nil || child.ID.Namespace == ctx.namespace()) {
			found = newObserved(child)
		}
	}
	return found
}

// Children returns all children of a kind.
func (ctx *Context) Children(kind Kind) []*Observed {
	var found []*Observed
	for _, child := range ctx.children {
		if kind.is(child.ID.APIVersion, child.ID.Kind) {
			found = append(found, newObserved(child))
		}
	}
	return found
}

// GetChild returns the child of T's kind that has a name, or nil if there is none.
func GetChild[T any](ctx *Context, name string) (*T, error) {
	var child *T
	err := ctx.Child(KindOf[T]().ID(name)).Decode(&child)
	return child, err
}

// namespace returns the parent's.
func (ctx *Context) namespace() string {
	var namespace string
	_ = json.Unmarshal(tree.Find(ctx.parent, "/metadata/namespace"), &namespace) // It may have none.
	return namespace
}
