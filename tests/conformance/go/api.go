package main

import (
	"errors"
	"strings"

	"pintle.dev/pintle"
	"pintle.dev/pintle/kinds"
	"pintle.dev/pintle/metav1"
)

var (
	checkKind     = pintle.Kind{APIVersion: "conformance.pintle.dev/v1", Kind: "Check", Plural: "checks"}
	monitorKind   = pintle.Kind{APIVersion: "monitoring.example.com/v1", Kind: "Monitor", Plural: "monitors"}
	configMapKind = pintle.Register[configMap](kinds.ConfigMap)
)

type check struct {
	Spec struct {
		Case string `json:"case"`
		Text string `json:"text,omitempty"`
	} `json:"spec"`
	Status status `json:"status,omitzero"`
}

type checkV2 struct {
	Spec struct {
		Case  string   `json:"case"`
		Words []string `json:"words"`
	} `json:"spec"`
	Status status `json:"status,omitzero"`
}

type status struct {
	Seen facts `json:"seen,omitempty"`
}

type facts = map[string]string

func fromV1(spoke *checkV2, hub *check) error {
	spoke.Spec.Case, spoke.Spec.Words, spoke.Status = hub.Spec.Case, strings.Split(hub.Spec.Text, " "), hub.Status
	return nil
}

func toV1(spoke *checkV2, hub *check) error {
	if strings.Contains(strings.Join(spoke.Spec.Words, ""), " ") {
		return errors.New("a word has a space")
	}
	hub.Spec.Case, hub.Spec.Text, hub.Status = spoke.Spec.Case, strings.Join(spoke.Spec.Words, " "), spoke.Status
	return nil
}

// anyObject reads only the metadata of an object.
type anyObject struct {
	metav1.ObjectMeta `json:"metadata"`
}

type configMap struct {
	metav1.ObjectMeta `json:"metadata"`
	Immutable         bool              `json:"immutable,omitempty"`
	Data              map[string]string `json:"data"`
}

func newConfigMap(name, value string) configMap {
	return configMap{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: map[string]string{"value": value}}
}

func newJob(name string, ttl *int) pintle.Map {
	pod := pintle.Map{"restartPolicy": "Never", "containers": []pintle.Map{{"name": "main", "image": "job"}}}
	spec := pintle.Map{"ttlSecondsAfterFinished": ttl, "template": pintle.Map{"spec": pod}}
	return kinds.Job.Object(name, pintle.Map{"spec": spec})
}

func newDeployment(name, image string) pintle.Map {
	labels := pintle.Map{"app": name}
	pod := pintle.Map{
		"metadata": pintle.Map{"labels": labels},
		"spec":     pintle.Map{"containers": []pintle.Map{{"name": "main", "image": image}}},
	}
	spec := pintle.Map{"replicas": 1, "selector": pintle.Map{"matchLabels": labels}, "template": pod}
	return kinds.Deployment.Object(name, pintle.Map{"spec": spec})
}
