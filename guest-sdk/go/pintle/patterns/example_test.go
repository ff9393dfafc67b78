package patterns_test

import (
	"fmt"

	"pintle.dev/pintle"
	"pintle.dev/pintle/kinds"
	"pintle.dev/pintle/patterns"
	"pintle.dev/pintle/pintletest"
)

type Shop struct {
	Image string `json:"image"`
}

var shops = pintle.Register[Shop](pintle.Kind{APIVersion: "example.com/v1", Kind: "Shop", Plural: "shops"})

// envOf stands in for the host.
func envOf(reconcile func(*pintle.Context, *Shop) (pintle.Desired, error)) *pintletest.Env {
	children := []pintle.Kind{kinds.ConfigMap, kinds.Job, kinds.Secret, kinds.StatefulSet}
	controller := pintle.Controller[Shop]{Kind: shops, Children: children, Reconcile: reconcile}
	return &pintletest.Env{Plugin: pintle.Plugin{Controllers: []pintle.AnyController{controller}}}
}

// pass reconciles a Shop once, and applies the reply.
func pass(env *pintletest.Env, image string) *pintletest.Reply {
	reply, err := env.Reconcile(Shop{Image: image})
	if err != nil {
		panic(err)
	}
	env.Apply(reply)
	return reply
}

func ExampleGeneratedSecret() {
	seen := map[string]bool{}
	env := envOf(func(ctx *pintle.Context, shop *Shop) (pintle.Desired, error) {
		secret, err := patterns.NewGeneratedSecret(ctx, "shop-credentials")
		if err != nil {
			return pintle.Desired{}, err
		}
		password := secret.Password("password")
		secret.Set("uri", fmt.Appendf(nil, "postgresql://shop:%s@shop/shop", password))
		seen[password] = true
		return pintle.Desired{Children: []pintle.Child{secret.Child()}}, nil
	})

	pass(env, "shop:1")
	pass(env, "shop:2")
	fmt.Println(len(seen), "password")
	// Output: 1 password
}

func ExampleRunOnce() {
	env := envOf(func(ctx *pintle.Context, shop *Shop) (pintle.Desired, error) {
		job := kinds.Job.Object("migrate-v7", pintle.Map{ /* Its spec. */ })
		migration, err := patterns.RunOnce(ctx, pintle.Child{Object: job})
		fmt.Println(migration.State)
		return migration.Desired, err
	})

	pass(env, "shop:7")
	env.Child(kinds.Job.ID("migrate-v7")).Health = pintle.HealthProgressing
	pass(env, "shop:7")
	env.Child(kinds.Job.ID("migrate-v7")).Health = pintle.HealthReady
	pass(env, "shop:7")
	// Output:
	// Pending
	// Running
	// Succeeded
}

func rollMembers(ctx *pintle.Context, shop *Shop) (pintle.Desired, error) {
	body := pintle.Map{"spec": pintle.Map{"image": shop.Image}}
	members := pintle.Children(kinds.StatefulSet.Object("db-0", body), kinds.StatefulSet.Object("db-1", body))
	rollout, err := patterns.Roll(ctx, members)
	return pintle.Desired{Children: rollout.Children, Status: pintle.Map{"done": rollout.Done}}, err
}

func images(env *pintletest.Env) string {
	image := func(name string) string {
		return pintletest.Field[string](env.Child(kinds.StatefulSet.ID(name)).Object, "/spec/image")
	}
	return image("db-0") + " " + image("db-1")
}

func ExampleRoll() {
	env := envOf(rollMembers)
	for _, image := range []string{"db:1", "db:2", "db:2", "db:2"} {
		reply := pass(env, image)
		fmt.Println(images(env), reply.Status)
	}
	// Output:
	// db:1 db:1 map[done:false]
	// db:2 db:1 map[done:false]
	// db:2 db:2 map[done:false]
	// db:2 db:2 map[done:true]
}

func ExampleChecksum() {
	fmt.Println(patterns.Checksum(pintle.Map{}))
	// Output: 44136fa355b3678a1146ad16f7e8649e
}
