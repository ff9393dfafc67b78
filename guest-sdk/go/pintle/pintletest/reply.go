package pintletest

import (
	"encoding/json"
	"fmt"
	"reflect"
	"time"

	"pintle.dev/pintle"
	"pintle.dev/pintle/internal/contract"
	"pintle.dev/pintle/internal/tree"
)

// Reply is what a call returned, as the host gets it. Each object and the status are a pintle.Map, the conditions are
// in the status, and RequeueAt has become RequeueAfter.
type Reply struct {
	pintle.Desired
	// Done says that Finalize lets the parent go.
	Done bool
}

// Child returns the child with an ID, or nil.
func (r *Reply) Child(id pintle.ObjectID) *pintle.Child {
	for i, child := range r.Children {
		if names(id)(pintle.IDOf(child.Object)) {
			return &r.Children[i]
		}
	}
	return nil
}

// Child returns the child of T's kind that has a name, or nil if the reply has none.
func Child[T any](reply *Reply, name string) *T {
	child := reply.Child(pintle.KindOf[T]().ID(name))
	if child == nil {
		return nil
	}
	return Field[*T](child.Object, "")
}

// Status returns the reply's status as a T.
func Status[T any](reply *Reply) T {
	return Field[T](reply.Status, "")
}

// Field returns what a value has at a JSON pointer, such as "/spec/replicas", or else the zero T.
func Field[T any](value any, pointer string) T {
	var field T
	text, err := json.Marshal(value)
	if err != nil {
		panic(fmt.Sprintf("pintletest: %v", err))
	}
	unmarshal(tree.Find(text, pointer), &field)
	return field
}

// unmarshal does nothing with no text.
func unmarshal(text []byte, into any) {
	if text == nil {
		return
	}
	if err := json.Unmarshal(text, into); err != nil {
		panic(fmt.Sprintf("pintletest: %v", err))
	}
}

// replace empties what a pointer points to, so that it keeps no field that the text lacks.
func replace(pointer any, text []byte) {
	if reflect.TypeOf(pointer).Kind() != reflect.Pointer {
		panic(fmt.Sprintf("pintletest: the object was changed, so it must be a pointer and not a %T", pointer))
	}
	reflect.ValueOf(pointer).Elem().SetZero()
	unmarshal(text, pointer)
}

// parse reads text that the SDK wrote. With none, it returns nil.
func parse(text []byte) any {
	value, _ := tree.Parse(text)
	return value
}

func newReply(desired *contract.Desired) *Reply {
	if desired == nil {
		return &Reply{Done: true}
	}
	var extensions struct {
		Done, RequeueOnStatusChange bool
		Evict                       []pintle.Eviction
		Patches                     []struct {
			Object      json.RawMessage
			Subresource pintle.Subresource
			Force       bool
			OnRelease   string
		}
	}
	var metadata struct{ Labels, Annotations map[string]string }
	unmarshal(desired.Extensions, &extensions)
	unmarshal(desired.Metadata, &metadata)

	reply := &Reply{Done: extensions.Done, Desired: pintle.Desired{
		Keep:                  liftIDs(desired.Keep),
		Remove:                liftIDs(desired.Remove),
		Evict:                 extensions.Evict,
		Status:                parse(desired.Status),
		Labels:                metadata.Labels,
		Annotations:           metadata.Annotations,
		RequeueOnStatusChange: extensions.RequeueOnStatusChange,
	}}
	if desired.RequeueAfterMs != nil {
		reply.RequeueAfter = time.Duration(*desired.RequeueAfterMs) * time.Millisecond
	}
	for _, child := range desired.Children {
		options := parse(child.Extensions)
		reply.Children = append(reply.Children, pintle.Child{
			Object:           parse(child.Object),
			Update:           pintle.Update(child.Update),
			Removal:          pintle.Removal(child.Removal),
			After:            liftIDs(child.After),
			YieldedFields:    child.YieldedFields,
			OrphanDependents: tree.String(options, "propagation") == "orphan",
			ReadyWhen:        tree.String(options, "readyWhen"),
		})
	}
	for _, patch := range extensions.Patches {
		reply.Patches = append(reply.Patches, pintle.Patch{
			Object:         parse(patch.Object),
			Subresource:    patch.Subresource,
			Force:          patch.Force,
			LeaveOnRelease: patch.OnRelease == "leave",
		})
	}
	return reply
}

func liftIDs(ids []contract.ObjectID) []pintle.ObjectID {
	var lifted []pintle.ObjectID
	for _, id := range ids {
		lifted = append(lifted, pintle.ObjectID(id))
	}
	return lifted
}
