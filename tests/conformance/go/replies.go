package main

import (
	"strings"
	"time"

	"pintle.dev/pintle"
	"pintle.dev/pintle/kinds"
	"pintle.dev/pintle/metav1"
)

func update(_ *pintle.Context, c *check) (pintle.Desired, error) {
	immutable := newConfigMap("replace", c.Spec.Text)
	immutable.Immutable = true
	return pintle.Desired{Children: []pintle.Child{
		{Object: newConfigMap("apply", c.Spec.Text)},
		{Object: newConfigMap("create-only", c.Spec.Text), Update: pintle.UpdateCreateOnly},
		{Object: immutable, Update: pintle.UpdateReplace},
		{Object: newDeployment("yield", c.Spec.Text), YieldedFields: []string{"/spec/replicas"}, OrphanDependents: true},
	}}, nil
}

func removal(_ *pintle.Context, c *check) (desired pintle.Desired, _ error) {
	switch c.Spec.Text {
	case "all":
		desired.Children = []pintle.Child{
			{Object: newConfigMap("standard", "any"), Removal: pintle.RemovalStandard},
			{Object: newConfigMap("prune", "any"), Removal: pintle.RemovalPrune},
			{Object: newConfigMap("with-parent", "any"), Removal: pintle.RemovalWithParent},
			{Object: newConfigMap("after-finalize", "any"), Removal: pintle.RemovalAfterFinalize},
			{Object: newConfigMap("retain", "any"), Removal: pintle.RemovalRetain},
		}
	case "keep":
		desired.Keep = []pintle.ObjectID{kinds.ConfigMap.ID("standard")}
	case "remove":
		desired.Remove = []pintle.ObjectID{kinds.ConfigMap.ID("retain")}
	}
	return desired, nil
}

func health(child *pintle.Observed) string {
	if child == nil {
		return "none"
	}
	return map[pintle.Health]string{
		pintle.HealthReady:       "ready",
		pintle.HealthProgressing: "progressing: " + child.Message,
		pintle.HealthFailed:      "failed: " + child.Message,
		pintle.HealthTerminating: "terminating",
	}[child.Health]
}

func order(ctx *pintle.Context, _ *check) (pintle.Desired, error) {
	gate, open := kinds.ConfigMap.ID("gate"), "none"
	err := ctx.Child(gate).Field("/data/open", &open)
	var failures []string
	for _, failure := range ctx.WriteFailures() {
		failures = append(failures, failure.ID.Name+" "+failure.Reason)
	}
	seen := facts{"job": health(ctx.Child(kinds.Job.ID("job"))), "open": open, "failures": strings.Join(failures, ", ")}
	return pintle.Desired{Status: status{seen}, Children: []pintle.Child{
		{Object: newConfigMap("gate", "any"), ReadyWhen: "'open' in self.data"},
		{Object: newJob("job", nil), After: []pintle.ObjectID{gate}},
	}}, err
}

func elsewhere(_ *pintle.Context, c *check) (pintle.Desired, error) {
	account := kinds.ServiceAccount.Object("far", pintle.Map{"metadata": metav1.ObjectMeta{Namespace: c.Spec.Text}})
	return pintle.Desired{Children: pintle.Children(account)}, nil
}

func parent(_ *pintle.Context, c *check) (pintle.Desired, error) {
	if c.Spec.Text == "" {
		return pintle.Desired{Conditions: []pintle.Condition{pintle.Ready()}}, nil
	}
	return pintle.Desired{
		Status: status{facts{"text": c.Spec.Text}},
		Conditions: []pintle.Condition{
			pintle.NotReady("Waiting", c.Spec.Text),
			{Type: "Noted", Status: true, Reason: "HasText", Message: c.Spec.Text},
		},
		Labels:      map[string]string{"text": c.Spec.Text},
		Annotations: map[string]string{"note": c.Spec.Text},
	}, nil
}

func requeue(ctx *pintle.Context, c *check) (pintle.Desired, error) {
	switch c.Spec.Text {
	case "after":
		return pintle.Desired{RequeueAfter: 5 * time.Minute}, nil
	case "at":
		return pintle.Desired{RequeueAfter: 5 * time.Minute, RequeueAt: ctx.Now().Add(time.Minute)}, nil
	}
	marks := strings.Repeat("x", min(len(c.Status.Seen["marks"])+1, 3))
	return pintle.Desired{Status: status{facts{"marks": marks}}, RequeueOnStatusChange: true}, nil
}

func patch(_ *pintle.Context, c *check) (pintle.Desired, error) {
	theirs := func(kind pintle.Kind, part, key string, value any) pintle.Map {
		return kind.Object("theirs", pintle.Map{part: pintle.Map{key: value}})
	}
	label := pintle.Map{"metadata": metav1.ObjectMeta{Labels: map[string]string{"patched": "yes"}}}
	return pintle.Desired{Patches: map[string][]pintle.Patch{
		"add":    {{Object: theirs(kinds.ConfigMap, "data", "added", "ours")}},
		"take":   {{Object: theirs(kinds.ConfigMap, "data", "value", "ours"), Force: true, LeaveOnRelease: true}},
		"scale":  {{Object: theirs(kinds.Deployment, "spec", "replicas", 0), Subresource: pintle.SubresourceScale, Force: true}},
		"status": {{Object: theirs(kinds.Pod, "status", "message", "ours"), Subresource: pintle.SubresourceStatus}},
		"parent": {{Object: label, OfParent: true}},
	}[c.Spec.Text]}, nil
}

func evict(ctx *pintle.Context, c *check) (desired pintle.Desired, _ error) {
	pods, err := pintle.ListKind[anyObject](ctx, kinds.Pod, pintle.Query{Labels: c.Spec.Text})
	for _, pod := range pods {
		desired.Evict = append(desired.Evict, pintle.Eviction{Name: pod.Name, UID: pod.UID})
	}
	return desired, err
}
