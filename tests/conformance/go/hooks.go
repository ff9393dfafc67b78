package main

import (
	"fmt"
	"strings"

	"pintle.dev/pintle"
	"pintle.dev/pintle/kinds"
)

func finalize(ctx *pintle.Context, c *check) (pintle.Progress, error) {
	switch {
	case c.Spec.Case != "finalize":
		return pintle.Done(), nil
	case c.Spec.Text == "fail":
		return pintle.Progress{}, pintle.Retry("NotYet", "try again")
	case ctx.Child(kinds.Job.ID("backup")).IsReady():
		receipt := pintle.Child{Object: newConfigMap("receipt", "saved"), Removal: pintle.RemovalRetain}
		return pintle.DoneWith(pintle.Desired{Children: []pintle.Child{receipt}}), nil
	}
	return pintle.Pending(pintle.Desired{Children: pintle.Children(newJob("backup", nil))}), nil
}

func admit(_ *pintle.Context, c, old *check) ([]string, error) {
	if old != nil && old.Spec.Case != c.Spec.Case {
		return nil, pintle.InvalidField("spec.case", "it cannot change")
	}
	if c.Spec.Case == "admit" && c.Spec.Text == "" {
		c.Spec.Text = "default"
		return []string{"spec.text was empty"}, nil
	}
	return nil, nil
}

var services = pintle.Controller[anyObject]{
	Kind:           kinds.Service,
	Decorates:      &pintle.Selection{Labels: "conformance=yes", Annotations: "!skip"},
	Children:       []pintle.Kind{kinds.ConfigMap},
	WritesMetadata: true,
	Reconcile: func(_ *pintle.Context, service *anyObject) (pintle.Desired, error) {
		children := pintle.Children(newConfigMap(service.Name, "attached"))
		return pintle.Desired{Children: children, Labels: map[string]string{"decorated": "yes"}}, nil
	},
}

var accounts = pintle.Controller[anyObject]{
	Kind:      kinds.ServiceAccount,
	Decorates: &pintle.Selection{NamespaceLabels: "conformance=yes"},
	Admit: func(ctx *pintle.Context, account, _ *anyObject) ([]string, error) {
		user := ctx.Requester()
		if user == nil {
			return nil, pintle.Invalid("NoRequester", "nobody asks")
		}
		if account.Annotations == nil {
			account.Annotations = map[string]string{}
		}
		account.Annotations["by"] = fmt.Sprintf("%s %s %s", user.Name, user.UID, strings.Join(user.Groups, ","))
		return nil, nil
	},
}
