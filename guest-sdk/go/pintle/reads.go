package pintle

import (
	"encoding/json"

	"pintle.dev/pintle/internal/contract"
	"pintle.dev/pintle/internal/tree"
)

// Get reads an object that is not a child, in the parent's namespace or cluster-scoped. It returns nil, and no error, if
// there is none: an outage ends the call, so it never looks like absence. A later change to the object, or its arrival,
// reconciles the parent again. Its kind must be among [Controller.Reads].
func Get[T any](ctx *Context, name string) (*T, error) {
	return GetIn[T](ctx, "", name)
}

// GetIn is like [Get] in another namespace, which needs [Controller.ReadsEverywhere].
func GetIn[T any](ctx *Context, namespace, name string) (*T, error) {
	var object *T
	_, err := ctx.Get(KindOf[T]().ID(name).In(namespace), &object)
	return object, err
}

// Get is like the function [Get] for any kind, and reads the object into a pointer, such as one to a [Map].
func (ctx *Context) Get(id ObjectID, into any) (found bool, err error) {
	text, problem := ctx.host.Get(contract.ObjectID(id))
	if text == nil {
		return false, refusal(problem)
	}
	return true, decode(id, text, into)
}

// Query says which objects [List] returns. The zero value is all in the parent's namespace, or all of a cluster-scoped
// kind.
type Query struct {
	// Namespace is where to look, in place of the parent's.
	Namespace string
	// Everywhere looks in every namespace.
	Everywhere bool
	// Labels is a label selector, such as "app=shop,tier in (web)".
	Labels string
	// Fields is a field selector, such as "status.phase=Running".
	Fields string
}

// List reads many objects. A later change to the answer reconciles the parent again.
func List[T any](ctx *Context, query Query) ([]T, error) {
	return ListKind[T](ctx, KindOf[T](), query)
}

// ListKind is like [List] for any kind, and reads each object into a T, such as a [Map].
func ListKind[T any](ctx *Context, kind Kind, query Query) ([]T, error) {
	lowered := contract.Query{APIVersion: kind.APIVersion, Kind: kind.Kind, Labels: query.Labels, Fields: query.Fields}
	if query.Everywhere || kind.ClusterScoped {
		lowered.Scope = contract.AllNamespaces
	} else if query.Namespace != "" {
		lowered.Scope, lowered.Namespace = contract.InNamespace, query.Namespace
	}
	texts, problem := ctx.host.List(lowered)
	if problem != nil {
		return nil, refusal(problem)
	}

	objects := make([]T, len(texts))
	for i, text := range texts {
		if json.Unmarshal(text, &objects[i]) != nil {
			// Only now is its name worth finding.
			metadata, _ := tree.Parse(tree.Find(text, "/metadata"))
			return nil, decode(kind.ID(tree.String(metadata, "name")).In(tree.String(metadata, "namespace")), text, new(T))
		}
	}
	return objects, nil
}
