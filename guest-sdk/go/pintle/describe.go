package pintle

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	"pintle.dev/pintle/internal/tree"
)

// generatedCRDs is a JSON list of what controller-gen made. `pintle build` sets it.
var generatedCRDs string

// Describe returns the manifest. The first controller is its top level, which also has all that is the plugin's.
func (g guest) Describe() []byte {
	if len(g.Controllers) == 0 {
		panic("the plugin has no Controllers")
	}
	var controllers []Map
	var requires []string
	for _, typed := range g.Controllers {
		c := typed.untyped()
		controllers = append(controllers, c.describe())
		requires = append(requires, c.requirements()...)
	}

	manifest := controllers[0]
	if len(controllers) > 1 {
		manifest["controllers"] = controllers[1:]
		requires = append(requires, "controllers")
	}
	rules := slices.Clone(g.Rules)
	if slices.Contains(requires, string(FeatureEvict)) {
		rules = append(rules, Rule{APIGroups: []string{""}, Resources: []string{"pods/eviction"}, Verbs: []string{"create"}})
	}
	slices.Sort(requires)
	manifest["name"], manifest["version"], manifest["description"] = g.Name, g.Version, g.Description
	manifest["hosts"], manifest["gauges"], manifest["rules"] = g.Hosts, g.Gauges, rules
	manifest["requires"] = slices.Compact(requires)

	described, err := tree.Of(manifest)
	if err != nil {
		panic(err)
	}
	return tree.Text(described)
}

func (c *controller) describe() Map {
	if c.Reconcile == nil && (c.Decorates == nil || c.admit == nil) {
		panic(fmt.Sprintf("%s needs a Reconcile function", c))
	}
	var hooks []string
	if c.Finalize != nil {
		hooks = append(hooks, "finalize")
	}
	if c.admit != nil {
		hooks = append(hooks, "admit")
	}
	if c.convert != nil {
		hooks = append(hooks, "convert")
	}

	var children, reads, patches []Map
	for _, kind := range c.Children {
		children = append(children, c.describeKind(kind, false))
	}
	for _, kind := range c.ChildrenElsewhere {
		children = append(children, c.describeKind(kind, !c.Kind.ClusterScoped))
	}
	for _, kind := range c.Reads {
		reads = append(reads, c.describeRead(kind, c.Kind.ClusterScoped || kind.ClusterScoped))
	}
	for _, kind := range c.ReadsEverywhere {
		reads = append(reads, c.describeRead(kind, true))
	}
	for _, patch := range c.Patches {
		sharesNamespace := !c.Kind.ClusterScoped && !patch.Kind.ClusterScoped
		described := c.describeKind(patch.Kind, patch.Everywhere || !sharesNamespace && patch.Kind != c.Kind)
		described["subresources"] = patch.Subresources
		patches = append(patches, described)
	}

	described := Map{
		"parent":         c.describeKind(c.Kind, false),
		"children":       children,
		"reads":          reads,
		"patches":        patches,
		"tokens":         c.Tokens,
		"hooks":          hooks,
		"writesMetadata": c.WritesMetadata,
		"admitOnly":      c.Reconcile == nil,
	}
	if c.Decorates != nil {
		described["role"], described["selection"] = "decorator", c.Decorates
	} else if !c.ExternalCRD {
		described["crd"] = c.crd()
	}
	return described
}

func (c *controller) describeKind(kind Kind, everywhere bool) Map {
	described := Map{
		"apiVersion": kind.APIVersion,
		"kind":       kind.Kind,
		"plural":     kind.Plural,
		"namespaced": !kind.ClusterScoped,
	}
	if everywhere {
		described["scope"] = "cluster"
	}
	if kind.isAmong(c.Optional) {
		described["optional"] = true
	}
	return described
}

func (c *controller) describeRead(kind Kind, everywhere bool) Map {
	described := c.describeKind(kind, everywhere)
	if kind.isAmong(c.MetadataOnly) {
		described["metadataOnly"] = true
	}
	return described
}

func (k Kind) isAmong(kinds []Kind) bool {
	return slices.ContainsFunc(kinds, func(other Kind) bool { return other.is(k.APIVersion, k.Kind) })
}

// requirements are the features that a host must have, since it would otherwise ignore part of the manifest or refuse
// a reply.
func (c *controller) requirements() []string {
	var requires []string
	for feature, isUsed := range map[string]bool{
		"patches":          len(c.Patches) > 0,
		"optional-kinds":   len(c.Optional) > 0,
		"tokens":           len(c.Tokens) > 0,
		"outside-children": len(c.ChildrenElsewhere) > 0 && !c.Kind.ClusterScoped,
		"admit-others":     c.Decorates != nil && c.admit != nil,
	} {
		if isUsed {
			requires = append(requires, feature)
		}
	}
	for _, feature := range c.Uses {
		requires = append(requires, string(feature))
	}
	return requires
}

func (c *controller) crd() any {
	if c.CRD != nil {
		crd, err := tree.Parse(bytes.TrimPrefix(c.CRD, []byte("\uFEFF")))
		if err != nil {
			panic(fmt.Sprintf("the CRD of %s is not JSON: %v", c, err))
		}
		return json.RawMessage(tree.Text(crd))
	}
	// Under `go test` nothing has run controller-gen.
	if generatedCRDs == "" {
		return nil
	}
	generated, _ := tree.Parse([]byte(generatedCRDs))
	for _, crd := range generated.([]any) {
		if tree.String(crd, "spec", "group") == c.Kind.Group() && tree.String(crd, "spec", "names", "kind") == c.Kind.Kind {
			return json.RawMessage(tree.Text(crd))
		}
	}
	panic(fmt.Sprintf(
		"%s has no CRD: no package with `// +groupName=%s` has a type %s that embeds TypeMeta and ObjectMeta. "+
			"If the CRD comes from elsewhere, set CRD or ExternalCRD",
		c, c.Kind.Group(), c.Kind.Kind))
}
