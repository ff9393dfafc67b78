package main

import (
	"testing"

	"pintle.dev/pintle/kinds"
	"pintle.dev/pintle/pintletest"

	api "example.com/kept-go/api/v1"
)

func TestTheConfigMapHasTheMessage(t *testing.T) {
	var parent api.KeptGo
	parent.Name = "sample"
	parent.Spec.Message = "Goodbye"

	env := pintletest.Env{Plugin: plugin}
	reply, err := env.Reconcile(parent)
	if err != nil {
		t.Fatal(err)
	}

	config := reply.Child(kinds.ConfigMap.ID("sample"))
	if config == nil {
		t.Fatal("the reply has no ConfigMap")
	}
	if got := pintletest.Field[string](config.Object, "/data/message"); got != "Goodbye" {
		t.Errorf("the message is %q, want Goodbye", got)
	}
}
