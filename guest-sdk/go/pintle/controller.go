package pintle

import (
	"encoding/json"
	"fmt"
	"slices"

	"pintle.dev/pintle/internal/tree"
)

// controller is a Controller whose hooks take JSON, so that those of a plugin fit in one list.
type controller struct {
	Controller[json.RawMessage]
	admit   func(ctx *Context, object, old []byte) (changed []byte, warnings []string, err error)
	convert func(object []byte, apiVersion string) ([]byte, error)
}

func (c Controller[P]) untyped() *controller {
	if c.Kind == (Kind{}) {
		c.Kind = KindOf[P]()
	}
	untyped := &controller{Controller: Controller[json.RawMessage]{
		Kind:              c.Kind,
		CRD:               c.CRD,
		ExternalCRD:       c.ExternalCRD,
		Decorates:         c.Decorates,
		Children:          c.Children,
		ChildrenElsewhere: c.ChildrenElsewhere,
		Reads:             c.Reads,
		ReadsEverywhere:   c.ReadsEverywhere,
		MetadataOnly:      c.MetadataOnly,
		Patches:           c.Patches,
		Optional:          c.Optional,
		Tokens:            c.Tokens,
		Uses:              c.Uses,
		WritesMetadata:    c.WritesMetadata,
		Reconcile:         parsing(c.Reconcile),
		Finalize:          parsing(c.Finalize),
	}}
	if c.Admit != nil {
		untyped.admit = c.admit
	}
	if len(c.Versions) > 0 {
		untyped.convert = c.convert
	}
	return untyped
}

// parsing has a hook take its parent as JSON.
func parsing[P, Reply any](hook func(*Context, *P) (Reply, error)) func(*Context, *json.RawMessage) (Reply, error) {
	if hook == nil {
		return nil
	}
	return func(ctx *Context, text *json.RawMessage) (reply Reply, err error) {
		parent, err := parseParent[P](*text)
		if err != nil {
			return reply, err
		}
		return hook(ctx, parent)
	}
}

func parseParent[P any](text []byte) (*P, error) {
	parent := new(P)
	if err := json.Unmarshal(text, parent); err != nil {
		return nil, Invalid("InvalidSpec", "%s", misfit(err))
	}
	return parent, nil
}

func (c Controller[P]) admit(ctx *Context, text, oldText []byte) ([]byte, []string, error) {
	object, err := parseParent[P](text)
	if err != nil {
		return nil, nil, err
	}
	var old *P
	if oldText != nil {
		// A stored object that does not fit the types must not block the edit that mends it.
		old, _ = parseParent[P](oldText)
	}

	before, err := tree.Of(object)
	if err != nil {
		return nil, nil, err
	}
	warnings, err := c.Admit(ctx, object, old)
	if err != nil {
		return nil, nil, err
	}
	after, err := tree.Of(object)
	if err != nil || slices.Equal(tree.Text(before), tree.Text(after)) {
		return nil, warnings, err
	}
	original, err := tree.Parse(text)
	return tree.Text(tree.Rebase(original, before, after)), warnings, err
}

// requireFeature's `use` is what the plugin did that needs the feature.
func (c *controller) requireFeature(feature Feature, use string) error {
	if slices.Contains(c.Uses, feature) {
		return nil
	}
	return Invalid("UndeclaredFeature", "the plugin uses %s, so its controller's Uses needs %q", use, feature)
}

func (c *controller) lacks(hook string) error {
	return Invalid("NoSuchHook", "%s has no %s", c, hook)
}

func (c *controller) String() string {
	return fmt.Sprintf("the controller of %s (%s)", c.Kind.Kind, c.Kind.APIVersion)
}
