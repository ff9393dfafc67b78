package pintle

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"pintle.dev/pintle/internal/tree"
)

// Map is a JSON object, for writing an object or a part of one without its Go type. Members that are nil are left out,
// so a nil pointer can stand for an optional field. To keep a null, use a json.RawMessage around it.
type Map = map[string]any

// ObjectID names an object. Two that differ only in the version name the same one.
type ObjectID struct {
	APIVersion string
	Kind       string
	// Namespace is empty for the parent's namespace, or for a cluster-scoped kind.
	Namespace string
	Name      string
}

// In returns the ID of the namesake in another namespace.
func (id ObjectID) In(namespace string) ObjectID {
	id.Namespace = namespace
	return id
}

// String returns the kind and name, such as "Deployment shop/web".
func (id ObjectID) String() string {
	if id.Namespace == "" {
		return id.Kind + " " + id.Name
	}
	return id.Kind + " " + id.Namespace + "/" + id.Name
}

// IDOf returns the ID of anything that [Child.Object] may hold. It panics where [MapOf] fails.
func IDOf(object any) ObjectID {
	fields, err := MapOf(object)
	if err != nil {
		panic(err)
	}
	return idOfMap(fields)
}

func idOfMap(object Map) ObjectID {
	return ObjectID{
		APIVersion: tree.String(object, "apiVersion"),
		Kind:       tree.String(object, "kind"),
		Namespace:  tree.String(object, "metadata", "namespace"),
		Name:       tree.String(object, "metadata", "name"),
	}
}

// MapOf returns a copy of an object as it would be sent to the host: see [Child.Object]. Its numbers are json.Number.
func MapOf(object any) (Map, error) {
	return withKind(object, tree.Of)
}

// withKind fills in the apiVersion and kind that a typed object usually lacks.
func withKind(object any, treeOf func(any) (any, error)) (Map, error) {
	value, err := treeOf(object)
	if err != nil {
		return nil, fmt.Errorf("a %T cannot be written as JSON: %w", object, err)
	}
	fields, isObject := value.(Map)
	if !isObject {
		return nil, fmt.Errorf("a %T that is written as %.40s is not an object", object, tree.Text(value))
	}
	if id := idOfMap(fields); id.APIVersion != "" && id.Kind != "" {
		return fields, nil
	}
	t := reflect.Indirect(reflect.ValueOf(object)).Type()
	if t.Kind() != reflect.Struct {
		return nil, errors.New("it has no apiVersion and kind; make it with Kind.Object")
	}
	kind, err := kindOfType(t)
	fields["apiVersion"], fields["kind"] = kind.APIVersion, kind.Kind
	return fields, err
}

// misfit says where and why JSON does not fit a type, in the terms of whoever wrote the JSON.
func misfit(err error) string {
	var wrongType *json.UnmarshalTypeError
	if errors.As(err, &wrongType) && wrongType.Field != "" {
		return fmt.Sprintf("%s: a %s does not fit %s", wrongType.Field, wrongType.Value, wrongType.Type)
	}
	return strings.TrimPrefix(err.Error(), "json: ")
}

// decode reads an object, or a part of one, that came from the cluster.
func decode(id ObjectID, text []byte, into any) error {
	err := json.Unmarshal(text, into)
	if err == nil {
		return nil
	}
	cause := misfit(err)
	if id.Kind == "Secret" {
		// A parser may quote the value that it could not read.
		cause = "the value is withheld"
	}
	return Invalid("UnreadableObject", "%s does not fit the plugin's types: %s", id, cause)
}
