package pintle

import (
	"encoding/json"
	"fmt"

	"pintle.dev/pintle/internal/tree"
)

// Version is another version of a CRD whose controller reads the type Hub. Make one with [Convertible].
type Version[Hub any] struct {
	apiVersion string
	toHub      func(object []byte) (any, error)
	fromHub    func(object []byte) (any, error)
}

// Convertible returns a version, such as "example.com/v1alpha1", that is read into the type Spoke. Its functions are
// those of a Kubebuilder spoke, ConvertTo and ConvertFrom. The object that each is to fill has its metadata already,
// and the status keeps its conditions and observedGeneration.
func Convertible[Spoke, Hub any](apiVersion string, toHub, fromHub func(spoke *Spoke, hub *Hub) error) Version[Hub] {
	return Version[Hub]{
		apiVersion: apiVersion,
		toHub:      converting(toHub),
		fromHub:    converting(func(hub *Hub, spoke *Spoke) error { return fromHub(spoke, hub) }),
	}
}

func converting[From, To any](convert func(*From, *To) error) func([]byte) (any, error) {
	return func(object []byte) (any, error) {
		from, to := new(From), new(To)
		if err := json.Unmarshal(object, from); err != nil {
			return nil, fmt.Errorf("%s", misfit(err))
		}
		if metadata := tree.Find(object, "/metadata"); metadata != nil {
			if err := json.Unmarshal(fmt.Appendf(nil, `{"metadata":%s}`, metadata), to); err != nil {
				return nil, err
			}
		}
		return to, convert(from, to)
	}
}

// convert goes by way of the hub.
func (c Controller[P]) convert(object []byte, apiVersion string) ([]byte, error) {
	var meta typeMeta
	if err := json.Unmarshal(object, &meta); err != nil || meta.APIVersion == apiVersion {
		return object, err
	}
	if meta.APIVersion != c.Kind.APIVersion {
		from, err := c.version(meta.APIVersion)
		if err != nil {
			return nil, err
		}
		if object, err = convertStep(object, c.Kind.APIVersion, from.toHub); err != nil {
			return nil, err
		}
	}
	if apiVersion == c.Kind.APIVersion {
		return object, nil
	}
	to, err := c.version(apiVersion)
	if err != nil {
		return nil, err
	}
	return convertStep(object, apiVersion, to.fromHub)
}

func (c Controller[P]) version(apiVersion string) (Version[P], error) {
	for _, version := range c.Versions {
		if version.apiVersion == apiVersion {
			return version, nil
		}
	}
	return Version[P]{}, fmt.Errorf("the controller of %s has no %s among its Versions", c.Kind.Kind, apiVersion)
}

func convertStep(text []byte, apiVersion string, convert func([]byte) (any, error)) ([]byte, error) {
	typed, err := convert(text)
	if err != nil {
		return nil, err
	}
	value, err := tree.Of(typed)
	if err != nil {
		return nil, err
	}
	converted, isObject := value.(Map)
	if !isObject {
		return nil, fmt.Errorf("a %T is not an object", typed)
	}
	original, _ := tree.Parse(text)

	// Of the metadata, a conversion may change only the labels and annotations.
	metadata := tree.Within(original.(Map), "metadata")
	if typedMetadata, hasMetadata := converted["metadata"].(Map); hasMetadata {
		for _, key := range []string{"labels", "annotations"} {
			if values, isSet := typedMetadata[key]; isSet {
				metadata[key] = values
			} else {
				delete(metadata, key)
			}
		}
	}
	converted["apiVersion"], converted["kind"], converted["metadata"] = apiVersion, tree.Get(original, "kind"), metadata

	// These are the host's, and the same in every version.
	for _, key := range []string{"conditions", "observedGeneration"} {
		if value := tree.Get(original, "status", key); value != nil {
			tree.Within(converted, "status")[key] = value
		}
	}
	return tree.Text(converted), nil
}
