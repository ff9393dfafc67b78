// The Go plugin of the conformance suite, which tests/conformance/README.md describes.
package main

import (
	_ "embed"

	"pintle.dev/pintle"
	"pintle.dev/pintle/kinds"
)

//go:embed crd.json
var crd []byte

var cases = map[string]func(*pintle.Context, *check) (pintle.Desired, error){
	"context":   circumstances,
	"report":    report,
	"read":      read,
	"discover":  discover,
	"request":   request,
	"fail":      fail,
	"update":    update,
	"removal":   removal,
	"order":     order,
	"elsewhere": elsewhere,
	"parent":    parent,
	"requeue":   requeue,
	"patch":     patch,
	"evict":     evict,
	"secret":    secret,
	"run-once":  runOnce,
	"roll":      roll,
	"names":     names,
}

func reconcile(ctx *pintle.Context, c *check) (pintle.Desired, error) {
	if run, found := cases[c.Spec.Case]; found {
		return run(ctx, c)
	}
	return pintle.Desired{}, nil
}

var checks = pintle.Controller[check]{
	Kind:              checkKind,
	CRD:               crd,
	Children:          []pintle.Kind{kinds.ConfigMap, kinds.Secret, kinds.Job, kinds.Deployment, monitorKind},
	ChildrenElsewhere: []pintle.Kind{kinds.ServiceAccount},
	Optional:          []pintle.Kind{monitorKind},
	Reads:             []pintle.Kind{kinds.Pod},
	ReadsEverywhere:   []pintle.Kind{configMapKind},
	Patches: []pintle.Patchable{
		{Kind: kinds.ConfigMap},
		{Kind: kinds.Deployment, Subresources: []pintle.Subresource{pintle.SubresourceScale}},
		{Kind: kinds.Pod, Subresources: []pintle.Subresource{pintle.SubresourceStatus}},
		{Kind: checkKind},
	},
	Tokens: []pintle.TokenAccount{{ServiceAccount: "login", Audiences: []string{"vault"}}},
	Uses: []pintle.Feature{
		pintle.FeatureDiscovery, pintle.FeatureEvict, pintle.FeatureOrphan, pintle.FeatureReadyWhen, pintle.FeatureTLS,
	},
	WritesMetadata: true,
	Reconcile:      reconcile,
	Finalize:       finalize,
	Admit:          admit,
	Versions:       []pintle.Version[check]{pintle.Convertible("conformance.pintle.dev/v2", toV1, fromV1)},
}

func main() {
	pintle.Serve(pintle.Plugin{
		Name:        "conformance",
		Version:     "0.1.0",
		Hosts:       []string{"api.example.com"},
		Gauges:      []pintle.Gauge{{Name: "level", Help: "A number that never changes."}},
		Controllers: []pintle.AnyController{checks, services, accounts},
	})
}
