package pintle_test

import (
	"encoding/json"
	"fmt"

	"pintle.dev/pintle"
	"pintle.dev/pintle/kinds"
	"pintle.dev/pintle/metav1"
	"pintle.dev/pintle/pintletest"
)

// Greeting would be in an API package, with the markers that its CRD is made from.
type Greeting struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              GreetingSpec `json:"spec"`
}

type GreetingSpec struct {
	Name     string `json:"name"`
	Language string `json:"language,omitempty"`
}

var greetings = pintle.Register[Greeting](pintle.Kind{APIVersion: "example.com/v1", Kind: "Greeting", Plural: "greetings"})

// ConfigMap has only the fields that the examples need. corev1.ConfigMap would do as well.
type ConfigMap struct {
	metav1.ObjectMeta `json:"metadata"`
	Data              map[string]string `json:"data"`
}

var configMaps = pintle.Register[ConfigMap](kinds.ConfigMap)

var world = Greeting{ObjectMeta: metav1.ObjectMeta{Name: "world"}, Spec: GreetingSpec{Name: "world"}}

// envOf stands in for the host. A plugin's main function passes the Plugin to pintle.Serve.
func envOf(controllers ...pintle.AnyController) *pintletest.Env {
	return &pintletest.Env{Plugin: pintle.Plugin{Name: "greeting", Version: "0.1.0", Controllers: controllers}}
}

func toJSON(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}

func Example() {
	controller := pintle.Controller[Greeting]{
		Children: []pintle.Kind{configMaps},
		Reconcile: func(ctx *pintle.Context, parent *Greeting) (pintle.Desired, error) {
			config := ConfigMap{Data: map[string]string{"text": "Hello, " + parent.Spec.Name}}
			config.Name = parent.Name
			return pintle.Desired{Children: pintle.Children(config)}, nil
		},
	}

	reply, _ := envOf(controller).Reconcile(world)
	fmt.Println(toJSON(reply.Children[0].Object))
	// Output: {"apiVersion":"v1","data":{"text":"Hello, world"},"kind":"ConfigMap","metadata":{"name":"world"}}
}

func ExampleGet() {
	env := envOf(pintle.Controller[Greeting]{
		Reads: []pintle.Kind{configMaps},
		Reconcile: func(ctx *pintle.Context, parent *Greeting) (pintle.Desired, error) {
			words, err := pintle.Get[ConfigMap](ctx, "words")
			if err != nil {
				return pintle.Desired{}, err
			}
			if words == nil {
				// Its arrival reconciles the parent again.
				return pintle.Desired{}, pintle.Invalid("NoWords", "ConfigMap words does not exist")
			}
			return pintle.Desired{Status: pintle.Map{"text": words.Data["hello"]}}, nil
		},
	})

	_, err := env.Reconcile(world)
	fmt.Println(err)
	env.Objects = []any{configMaps.Object("words", pintle.Map{"data": pintle.Map{"hello": "Hei"}})}
	reply, _ := env.Reconcile(world)
	fmt.Println(toJSON(reply.Status))
	// Output:
	// ConfigMap words does not exist
	// {"text":"Hei"}
}

func ExampleObserved_Field() {
	env := envOf(pintle.Controller[Greeting]{
		Children: []pintle.Kind{kinds.Deployment},
		Reconcile: func(ctx *pintle.Context, parent *Greeting) (pintle.Desired, error) {
			var ready int
			err := ctx.Child(kinds.Deployment.ID(parent.Name)).Field("/status/readyReplicas", &ready)
			ctx.Log.Info("observed", "ready", ready)
			return pintle.Desired{}, err
		},
	})

	live := kinds.Deployment.Object("world", pintle.Map{"status": pintle.Map{"readyReplicas": 2}})
	env.Children = []pintletest.Observed{{Object: live}}
	_, _ = env.Reconcile(world)
	fmt.Println(env.Logs)
	// Output: [INFO observed ready=2]
}

func ExampleController_admit() {
	env := envOf(pintle.Controller[Greeting]{
		Reconcile: func(*pintle.Context, *Greeting) (pintle.Desired, error) { return pintle.Desired{}, nil },
		Admit: func(ctx *pintle.Context, object, old *Greeting) ([]string, error) {
			if old != nil && object.Spec.Name != old.Spec.Name {
				return nil, pintle.InvalidField("spec.name", "it cannot be changed")
			}
			if object.Spec.Language == "" {
				object.Spec.Language = "en"
			}
			return nil, nil
		},
	})

	greeting := world
	_, _ = env.Admit(&greeting, nil)
	fmt.Println(greeting.Spec.Language)
	greeting.Spec.Name = "moon"
	_, err := env.Admit(&greeting, world)
	fmt.Println(err)
	// Output:
	// en
	// spec.name: it cannot be changed
}

func ExampleController_finalize() {
	env := envOf(pintle.Controller[Greeting]{
		Children:  []pintle.Kind{kinds.Job},
		Reconcile: func(*pintle.Context, *Greeting) (pintle.Desired, error) { return pintle.Desired{}, nil },
		Finalize: func(ctx *pintle.Context, parent *Greeting) (pintle.Progress, error) {
			job := kinds.Job.Object("goodbye", pintle.Map{ /* Its spec. */ })
			if ctx.Child(pintle.IDOf(job)).IsReady() {
				return pintle.Done(), nil
			}
			return pintle.Pending(pintle.Desired{Children: pintle.Children(job)}), nil
		},
	})

	for range 2 {
		reply, _ := env.Finalize(world)
		fmt.Println(len(reply.Children), reply.Done)
		env.Apply(reply)
	}
	// Output:
	// 1 false
	// 0 true
}

func ExampleConvertible() {
	type OldGreeting struct {
		Spec struct {
			To string `json:"to"`
		} `json:"spec"`
	}
	env := envOf(pintle.Controller[Greeting]{
		Reconcile: func(*pintle.Context, *Greeting) (pintle.Desired, error) { return pintle.Desired{}, nil },
		Versions: []pintle.Version[Greeting]{pintle.Convertible(
			"example.com/v1alpha1",
			func(old *OldGreeting, hub *Greeting) error { hub.Spec.Name = old.Spec.To; return nil },
			func(old *OldGreeting, hub *Greeting) error { old.Spec.To = hub.Spec.Name; return nil },
		)},
	})

	var old json.RawMessage
	_ = env.Convert(world, "example.com/v1alpha1", &old)
	fmt.Println(string(old))
	// Output: {"apiVersion":"example.com/v1alpha1","kind":"Greeting","metadata":{"name":"world"},"spec":{"to":"world"}}
}

func ExampleSafeName() {
	fmt.Println(pintle.SafeName(kinds.Service, "shop", "-db"))
	fmt.Println(pintle.SafeName(kinds.Service, "a.b", "-db"))
	// Output:
	// shop-db
	// a-b-2e7336dc-db
}
