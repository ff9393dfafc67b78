// The operator of KeptGo.
package main

import (
	"pintle.dev/pintle"
	"pintle.dev/pintle/kinds"

	api "example.com/kept-go/api/v1"
)

var parentKind = pintle.Register[api.KeptGo](pintle.Kind{
	APIVersion: "example.com/v1",
	Kind:       "KeptGo",
	Plural:     "keptgos",
})

var plugin = pintle.Plugin{
	Name:    "kept-go",
	Version: "0.1.0",
	Controllers: []pintle.AnyController{pintle.Controller[api.KeptGo]{
		Kind:      parentKind,
		Children:  []pintle.Kind{kinds.ConfigMap},
		Reconcile: reconcile,
	}},
}

func main() {
	pintle.Serve(plugin)
}

// reconcile says all that the parent should have. The host creates, updates and deletes to match.
func reconcile(ctx *pintle.Context, parent *api.KeptGo) (pintle.Desired, error) {
	message := parent.Spec.Message
	config := kinds.ConfigMap.Object(parent.Name, pintle.Map{"data": pintle.Map{"message": message}})
	return pintle.Desired{
		Children: pintle.Children(config),
		Status:   api.KeptGoStatus{Message: message},
	}, nil
}
