package pintle_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"time"

	"pintle.dev/pintle"
	"pintle.dev/pintle/internal/contract"
	"pintle.dev/pintle/kinds"
	"pintle.dev/pintle/metav1"
	"pintle.dev/pintle/pintletest"
)

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("\n got %v\nwant %v", got, want)
	}
}

func reasonOf(err error) string {
	known := &pintle.Error{Reason: fmt.Sprintf("none, but %v", err)}
	errors.As(err, &known)
	return known.Reason
}

func returning(desired pintle.Desired) func(*pintle.Context, *Greeting) (pintle.Desired, error) {
	return func(*pintle.Context, *Greeting) (pintle.Desired, error) { return desired, nil }
}

func replyOf(t *testing.T, controller pintle.Controller[Greeting]) *pintletest.Reply {
	t.Helper()
	reply, err := envOf(controller).Reconcile(world)
	if err != nil {
		t.Fatal(err)
	}
	return reply
}

func TestTheManifestNamesEveryFeatureInUse(t *testing.T) {
	env := envOf(
		pintle.Controller[Greeting]{
			ChildrenElsewhere: []pintle.Kind{kinds.Namespace},
			Reads:             []pintle.Kind{kinds.Pod, kinds.Node},
			Patches:           []pintle.Patchable{{Kind: kinds.Pod, Subresources: []pintle.Subresource{pintle.SubresourceStatus}}},
			Optional:          []pintle.Kind{kinds.Node},
			Tokens:            []pintle.TokenAccount{{ServiceAccount: "a", Audiences: []string{"b"}}},
			Uses:              []pintle.Feature{pintle.FeatureEvict},
			Reconcile:         returning(pintle.Desired{}),
		},
		pintle.Controller[ConfigMap]{
			Decorates: &pintle.Selection{NamespaceLabels: "team"},
			Admit:     func(*pintle.Context, *ConfigMap, *ConfigMap) ([]string, error) { return nil, nil },
		},
	)
	manifest := json.RawMessage(contract.GuestOf(env.Plugin).Describe())
	for pointer, want := range map[string]string{
		"/requires":                `["admit-others","controllers","evict","optional-kinds","outside-children","patches","tokens"]`,
		"/rules":                   `[{"apiGroups":[""],"resources":["pods/eviction"],"verbs":["create"]}]`,
		"/children/0/scope":        `"cluster"`,
		"/reads/0":                 `{"apiVersion":"v1","kind":"Pod","namespaced":true,"plural":"pods"}`,
		"/reads/1":                 `{"apiVersion":"v1","kind":"Node","namespaced":false,"optional":true,"plural":"nodes","scope":"cluster"}`,
		"/patches/0/subresources":  `["status"]`,
		"/controllers/0/admitOnly": `true`,
		"/controllers/0/selection": `{"namespaceLabels":"team"}`,
	} {
		equal(t, string(pintletest.Field[json.RawMessage](manifest, pointer)), want)
	}
}

func TestAReplyThatCannotBeSentSaysWhy(t *testing.T) {
	config := configMaps.Object("a", nil)
	loop := pintle.Map{}
	loop["self"] = loop
	for want, desired := range map[string]pintle.Desired{
		`Child.ReadyWhen, so its controller's Uses needs "ready-when"`: {Children: []pintle.Child{{Object: config, ReadyWhen: "true"}}},

		`needs "orphan"`:                {Children: []pintle.Child{{Object: config, OrphanDependents: true}}},
		`needs "evict"`:                 {Evict: []pintle.Eviction{{Name: "a"}}},
		"Children[1]: the kind of":      {Children: pintle.Children(config, GreetingSpec{})},
		"make it with Kind.Object":      {Children: pintle.Children(pintle.Map{})},
		"written as null is not an obj": {Children: pintle.Children((*ConfigMap)(nil))},
		"Status: it contains itself":    {Status: loop},
		"Patches[0]: a <nil>":           {Patches: []pintle.Patch{{OfParent: true}}},
		"kind of Secret a in Children":  {Children: pintle.Children(kinds.Secret.Object("a", nil))},
	} {
		_, err := envOf(pintle.Controller[Greeting]{Children: []pintle.Kind{configMaps}, Reconcile: returning(desired)}).Reconcile(world)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAnEmptyProgressIsNotTakenForAReply(t *testing.T) {
	_, err := envOf(pintle.Controller[Greeting]{
		Reconcile: returning(pintle.Desired{}),
		Finalize:  func(*pintle.Context, *Greeting) (pintle.Progress, error) { return pintle.Progress{}, nil },
	}).Finalize(world)
	equal(t, reasonOf(err), "InvalidReply")
}

func TestConditionsJoinTheStatusAndTheEarliestRequeueWins(t *testing.T) {
	own := []metav1.Condition{{Type: "Ready", Status: "Unknown"}, {Type: "Old", Status: "Unknown"}}
	desired := pintle.Desired{Status: pintle.Map{"conditions": own}, RequeueAfter: time.Hour}
	desired.Merge(pintle.Desired{
		Conditions: []pintle.Condition{pintle.Ready(), pintle.NotReady("Late", "soon")},
		RequeueAt:  time.Date(2030, 1, 1, 0, 1, 0, 1, time.UTC),
	})
	reply := replyOf(t, pintle.Controller[Greeting]{Reconcile: returning(desired)})
	equal(t, toJSON(reply.Status), `{"conditions":[{"message":"","reason":"","status":"Unknown","type":"Old"},`+
		`{"message":"soon","reason":"Late","status":"False","type":"Ready"}]}`)
	equal(t, reply.RequeueAfter, time.Minute+time.Millisecond)
}

func TestAPatchHoldsOnlyWhatItSets(t *testing.T) {
	patch := pintle.Patch{Object: Greeting{Spec: GreetingSpec{Language: "no"}}, OfParent: true, LeaveOnRelease: true}
	reply := replyOf(t, pintle.Controller[Greeting]{Reconcile: returning(pintle.Desired{Patches: []pintle.Patch{patch}})})
	equal(t, toJSON(reply.Patches[0].Object), `{"apiVersion":"example.com/v1","kind":"Greeting","metadata":`+
		`{"name":"world","namespace":"default","uid":"00000000-0000-0000-0000-000000000001"},"spec":{"language":"no"}}`)
	equal(t, reply.Patches[0].LeaveOnRelease, true)
}

func configIn(namespace, name string, labels map[string]string) ConfigMap {
	return ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: labels}}
}

// within runs a function as the Reconcile of a controller.
func within(t *testing.T, env *pintletest.Env, controller pintle.Controller[Greeting], body func(ctx *pintle.Context)) {
	t.Helper()
	controller.Reconcile = func(ctx *pintle.Context, _ *Greeting) (pintle.Desired, error) {
		body(ctx)
		return pintle.Desired{}, nil
	}
	env.Plugin = envOf(controller).Plugin
	if _, err := env.Reconcile(world); err != nil {
		t.Fatal(err)
	}
}

func TestAChildsNamesakeElsewhereIsNotTakenForIt(t *testing.T) {
	env := &pintletest.Env{Children: []pintletest.Observed{
		{Object: configIn("before", "a", nil)}, {Object: configIn("", "a", nil)}, {Object: configIn("later", "a", nil)},
	}}
	within(t, env, pintle.Controller[Greeting]{ChildrenElsewhere: []pintle.Kind{configMaps}}, func(ctx *pintle.Context) {
		own, _ := pintle.GetChild[ConfigMap](ctx, "a")
		equal(t, own.Namespace, "default")
		equal(t, ctx.Child(configMaps.ID("a").In("later")).ID.Namespace, "later")
		missing, err := pintle.GetChild[ConfigMap](ctx, "b")
		equal(t, missing == nil && err == nil, true)
	})
}

func TestReadsFollowTheirSelectorsAndTheControllersLists(t *testing.T) {
	env := &pintletest.Env{Objects: []any{
		configIn("", "a", map[string]string{"tier": "web"}), configIn("", "b", map[string]string{"tier": "db"}),
		configIn("", "c", nil), configIn("far", "d", nil),
	}}
	within(t, env, pintle.Controller[Greeting]{Reads: []pintle.Kind{configMaps}}, func(ctx *pintle.Context) {
		for query, want := range map[pintle.Query]string{
			{}: "abc",

			{Labels: "tier"}:                        "ab",
			{Labels: "!tier"}:                       "c",
			{Labels: "tier!=db"}:                    "ac",
			{Labels: "tier in (web, db), tier==db"}: "b",
			{Fields: "metadata.name!=a"}:            "bc",
		} {
			found, err := pintle.List[ConfigMap](ctx, query)
			var names string
			for _, config := range found {
				names += config.Name
			}
			equal(t, fmt.Sprint(query, names, err), fmt.Sprint(query, want, nil))
		}
		_, err := pintle.GetIn[ConfigMap](ctx, "far", "d")
		equal(t, reasonOf(err), "ReadDenied")
		_, err = ctx.IsServed(kinds.Pod)
		equal(t, reasonOf(err), "UndeclaredFeature")
	})
}

func TestAKindCanBeReadForItsMetadataOnly(t *testing.T) {
	config := configMaps.Object("a", pintle.Map{"metadata": pintle.Map{"resourceVersion": "7"}, "data": pintle.Map{"k": "v"}})
	controller := pintle.Controller[Greeting]{Reads: []pintle.Kind{configMaps}, MetadataOnly: []pintle.Kind{configMaps}}
	within(t, &pintletest.Env{Objects: []any{config}}, controller, func(ctx *pintle.Context) {
		found, err := pintle.Get[ConfigMap](ctx, "a")
		equal(t, fmt.Sprintf("%s %q %d %v", found.Name, found.ResourceVersion, len(found.Data), err), `a "" 0 <nil>`)
	})
}

func TestASecretThatDoesNotFitIsNotQuoted(t *testing.T) {
	env := &pintletest.Env{Objects: []any{kinds.Secret.Object("a", pintle.Map{"data": "sesame"})}}
	within(t, env, pintle.Controller[Greeting]{Reads: []pintle.Kind{kinds.Secret}}, func(ctx *pintle.Context) {
		_, err := pintle.ListKind[struct{ Data time.Time }](ctx, kinds.Secret, pintle.Query{})
		equal(t, err.Error(), "Secret default/a does not fit the plugin's types: the value is withheld")
	})
}

func TestNamesAreLegalAndThoseOfTheOtherSDKs(t *testing.T) {
	equal(t, pintle.SafeName(kinds.Service, "1", ""), "x1-6b86b273")
	equal(t, pintle.SafeName(kinds.CronJob, "1.b", ""), "1.b")
	equal(t, pintle.LabelValue("Shop_1.b"), "Shop_1.b")

	name := regexp.MustCompile(`^[a-z]([a-z0-9-]{0,61}[a-z0-9])?$`)
	label := regexp.MustCompile(`^([[:alnum:]]([[:alnum:]._-]{0,61}[[:alnum:]])?)?$`)
	random, letters := rand.New(rand.NewPCG(1, 1)), []rune("abc012.éA_- ")
	text := func(most int) string {
		runes := make([]rune, random.IntN(most))
		for i := range runes {
			runes[i] = letters[random.IntN(len(letters))]
		}
		return string(runes)
	}
	for range 2000 {
		base, suffix := text(80), []string{"", "-db", text(70)}[random.IntN(3)]
		made := pintle.SafeName(kinds.Service, base, suffix)
		if !name.MatchString(made) || made == pintle.SafeName(kinds.Service, base+"z", suffix) {
			t.Fatalf("%q and %q make %q", base, suffix, made)
		}
		if value := pintle.LabelValue(base); !label.MatchString(value) {
			t.Fatalf("%q makes %q", base, value)
		}
	}
}
