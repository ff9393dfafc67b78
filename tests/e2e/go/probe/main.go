// Uses each part of the contract, as its parent's mode says.
package main

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"time"

	"pintle.dev/pintle"
	"pintle.dev/pintle/kinds"
)

//go:embed crd.json
var crd []byte

type probe struct {
	Mode      string   `json:"mode,omitempty"`
	Far       string   `json:"far,omitempty"`
	PEM       []string `json:"pem,omitempty"`
	Defaulted bool     `json:"defaulted,omitempty"`
}

type probeV2 struct {
	Style string `json:"style"`
}

var absent = pintle.Kind{APIVersion: "absent.example.com/v1", Kind: "Absent", Plural: "absents"}

var probes = pintle.Controller[probe]{
	Kind:              pintle.Kind{APIVersion: "test.pintle.dev/v1", Kind: "Probe", Plural: "probes"},
	CRD:               crd,
	Children:          []pintle.Kind{absent},
	ChildrenElsewhere: []pintle.Kind{kinds.ConfigMap},
	Optional:          []pintle.Kind{absent},
	Reads:             []pintle.Kind{kinds.Pod},
	Patches:           []pintle.Patchable{{Kind: kinds.ConfigMap}},
	Tokens:            []pintle.TokenAccount{{ServiceAccount: "login", Audiences: []string{"vault"}}},
	WritesMetadata:    true,
	Reconcile:         reconcile,
	Finalize:          finalize,
	Admit:             admit,

	Uses: []pintle.Feature{
		pintle.FeatureDiscovery, pintle.FeatureEvict, pintle.FeatureOrphan, pintle.FeatureReadyWhen, pintle.FeatureTLS,
	},
	Versions: []pintle.Version[probe]{pintle.Convertible(
		"test.pintle.dev/v2",
		func(*probeV2, *probe) error { return errors.New("there is no way back") },
		func(spoke *probeV2, hub *probe) error { spoke.Style = hub.Mode; return nil },
	)},
}

var secrets = pintle.Controller[struct{}]{
	Kind:           kinds.Secret,
	Decorates:      &pintle.Selection{Labels: "probe"},
	WritesMetadata: true,
	Reconcile: func(*pintle.Context, *struct{}) (pintle.Desired, error) {
		return pintle.Desired{Labels: map[string]string{"seen": "yes"}}, nil
	},
	Admit: func(ctx *pintle.Context, _, _ *struct{}) ([]string, error) {
		user := cmp.Or(ctx.Requester(), &pintle.User{})
		return append([]string{user.Name, user.UID}, user.Groups...), nil
	},
}

func main() {
	pintle.Serve(pintle.Plugin{
		Name:        "probe",
		Version:     "0.1.0",
		Gauges:      []pintle.Gauge{{Name: "size"}},
		Controllers: []pintle.AnyController{probes, secrets},
	})
}

func reconcile(ctx *pintle.Context, parent *probe) (desired pintle.Desired, err error) {
	switch parent.Mode {
	case "look":
		desired.Status, err = look(ctx)
	case "reach":
		return reach(ctx, parent)
	case "tls":
		desired.Status, err = sendPrivately(ctx, parent)
	case "large":
		desired.Status, err = measure(ctx)
	case "retry":
		err = fmt.Errorf("wrapped: %w", pintle.RetryAfter(2*time.Second, "NotYet", "soon"))
	case "invalid":
		err = pintle.InvalidField("spec.size", "too \xff")
	case "forbidden":
		_, err = ctx.Get(kinds.Pod.ID("forbidden"), new(any))
	case "denied":
		_, err = send(ctx, "GET", "http://denied.test/secret", "")
	case "options":
		return options(), nil
	case "unregistered":
		_, err = pintle.Get[probeV2](ctx, "a") // It panics in the SDK.
	default:
		desired.Status = parent.PEM[7] // It panics in the runtime.
	}
	return desired, err
}

func options() pintle.Desired {
	return pintle.Desired{
		Children: []pintle.Child{{
			Object:        kinds.Pod.Object("a", nil),
			Update:        pintle.UpdateReplace,
			Removal:       pintle.RemovalRetain,
			After:         []pintle.ObjectID{kinds.Pod.ID("b")},
			YieldedFields: []string{"/spec"},
		}},
		Conditions:   []pintle.Condition{pintle.Ready()},
		Keep:         []pintle.ObjectID{kinds.Pod.ID("c")},
		Remove:       []pintle.ObjectID{kinds.Pod.ID("d").In("far")},
		Labels:       map[string]string{"x": "y"},
		RequeueAfter: time.Minute,
	}
}

func finalize(ctx *pintle.Context, _ *probe) (pintle.Progress, error) {
	if len(ctx.Children(kinds.Pod)) > 0 {
		return pintle.Pending(pintle.Desired{RequeueAfter: time.Second}), nil
	}
	return pintle.Done(), nil
}

func admit(_ *pintle.Context, object, old *probe) ([]string, error) {
	if old == nil {
		return nil, pintle.InvalidField("spec.size", "too small")
	}
	object.Defaulted = true
	return []string{"careful"}, nil
}
