package main

import (
	"encoding/json"
	"strconv"

	"pintle.dev/pintle"
	"pintle.dev/pintle/kinds"
	"pintle.dev/pintle/patterns"
)

func secret(ctx *pintle.Context, c *check) (pintle.Desired, error) {
	login, err := patterns.NewGeneratedSecret(ctx, "login")
	if err != nil {
		return pintle.Desired{}, err
	}
	login.Password("password")
	first := login.Generate("first", func() []byte { return []byte(c.Spec.Text) })
	login.Set("latest", []byte(c.Spec.Text))
	return pintle.Desired{Children: []pintle.Child{login.Child()}, Status: status{facts{"first": string(first)}}}, nil
}

func runOnce(ctx *pintle.Context, c *check) (pintle.Desired, error) {
	ttl := 600
	run, err := patterns.RunOnce(ctx, pintle.Child{Object: newJob(c.Spec.Text, &ttl)})
	desired := pintle.Desired{Status: status{facts{"state": string(run.State), "message": run.Message}}}
	desired.Merge(run.Desired)
	return desired, err
}

func roll(ctx *pintle.Context, c *check) (pintle.Desired, error) {
	image := c.Spec.Text
	members := pintle.Children(newDeployment("a", image), newDeployment("b", image), newDeployment("c", image))
	rollout, err := patterns.Roll(ctx, members)
	return pintle.Desired{Children: rollout.Children, Status: status{facts{"done": strconv.FormatBool(rollout.Done)}}}, err
}

func names(_ *pintle.Context, c *check) (pintle.Desired, error) {
	return pintle.Desired{Status: status{facts{
		"checksum": patterns.Checksum(json.RawMessage(c.Spec.Text)),
		"service":  pintle.SafeName(kinds.Service, c.Spec.Text, "-web"),
		"cronJob":  pintle.SafeName(kinds.CronJob, c.Spec.Text, ""),
		"label":    pintle.LabelValue(c.Spec.Text),
	}}}, nil
}
