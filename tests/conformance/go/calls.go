package main

import (
	"cmp"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"pintle.dev/pintle"
	"pintle.dev/pintle/kinds"
	"pintle.dev/pintle/pintlehttp"
)

func text(data []byte, found bool) string {
	if !found {
		return "none"
	}
	return string(data)
}

func circumstances(ctx *pintle.Context, c *check) (pintle.Desired, error) {
	var config struct{ Limit int64 }
	err := ctx.Config(&config)
	return pintle.Desired{Status: status{facts{
		"text":         c.Spec.Text,
		"now":          ctx.Now().Format(time.RFC3339),
		"dryRun":       strconv.FormatBool(ctx.DryRun()),
		"limit":        strconv.FormatInt(config.Limit, 10),
		"secret":       text(ctx.Secret("password")),
		"random":       hex.EncodeToString(ctx.RandomBytes(8)),
		"requester":    cmp.Or(ctx.Requester(), &pintle.User{Name: "none"}).Name,
		"attachment":   text(ctx.Attachment("greeting")),
		"noAttachment": text(ctx.Attachment("absent")),
	}}}, err
}

func report(ctx *pintle.Context, c *check) (pintle.Desired, error) {
	for _, level := range []slog.Level{slog.LevelDebug - 4, slog.LevelDebug, slog.LevelInfo, slog.LevelWarn, slog.LevelError} {
		ctx.Log.Log(ctx, level, c.Spec.Text)
	}
	ctx.Eventf("Noted", "%s", c.Spec.Text)
	ctx.Warningf("Worried", "%s", c.Spec.Text)
	ctx.SetGauge("level", 2.5)
	return pintle.Desired{}, nil
}

func read(ctx *pintle.Context, c *check) (pintle.Desired, error) {
	var firstErr error
	if c.Spec.Text == "undeclared" {
		_, firstErr = ctx.Get(kinds.Secret.ID("any"), new(anyObject))
	}
	value := func(found *configMap, err error) string {
		firstErr = cmp.Or(firstErr, err)
		if found == nil {
			return "none"
		}
		return found.Data["value"]
	}
	list := func(query pintle.Query) string {
		found, err := pintle.List[configMap](ctx, query)
		firstErr = cmp.Or(firstErr, err)
		var names []string
		for _, object := range found {
			names = append(names, object.Name)
		}
		slices.Sort(names)
		return strings.Join(names, " ")
	}
	seen := facts{
		"here":       value(pintle.Get[configMap](ctx, "a")),
		"there":      value(pintle.GetIn[configMap](ctx, "other", "c")),
		"absent":     value(pintle.Get[configMap](ctx, "c")),
		"byLabel":    list(pintle.Query{Labels: "tier=gold"}),
		"byField":    list(pintle.Query{Fields: "metadata.name=b"}),
		"inOther":    list(pintle.Query{Namespace: "other", Labels: "tier"}),
		"everywhere": list(pintle.Query{Everywhere: true, Labels: "tier=gold"}),
	}
	return pintle.Desired{Status: status{seen}}, firstErr
}

func discover(ctx *pintle.Context, _ *check) (pintle.Desired, error) {
	isServed, kindErr := ctx.IsServed(monitorKind)
	isVersionServed, groupErr := ctx.IsServed(pintle.Kind{APIVersion: monitorKind.APIVersion})
	version, versionErr := ctx.ServerVersion()
	desired := pintle.Desired{Status: status{facts{
		"kind":       strconv.FormatBool(isServed),
		"apiVersion": strconv.FormatBool(isVersionServed),
		"version":    fmt.Sprintf("%d %d %s", version.Major, version.Minor, version.GitVersion),
	}}}
	if isServed {
		desired.Children = pintle.Children(monitorKind.Object("monitor", nil))
	}
	return desired, cmp.Or(kindErr, groupErr, versionErr)
}

func request(ctx *pintle.Context, c *check) (pintle.Desired, error) {
	if authority, found := ctx.Secret("authority"); found {
		certificate, _ := ctx.Secret("certificate")
		key, _ := ctx.Secret("key")
		if err := ctx.SetTLS(pintle.TLS{Authority: authority, Certificate: certificate, Key: key}); err != nil {
			return pintle.Desired{}, err
		}
	}
	token, err := ctx.Token("login", c.Spec.Text)
	if err != nil {
		return pintle.Desired{}, err
	}
	put, err := http.NewRequestWithContext(ctx, "PUT", "https://api.example.com/things?page=2", strings.NewReader(`{"size":3}`))
	if err != nil {
		return pintle.Desired{}, err
	}
	put.Header.Set("Authorization", "Bearer "+token)
	put.Header.Set("Content-Type", "application/json")
	response, err := pintlehttp.Client(ctx).Do(put)
	if err != nil {
		return pintle.Desired{}, err
	}
	defer response.Body.Close()

	var answer struct{ ID string }
	err = json.NewDecoder(response.Body).Decode(&answer)
	seen := facts{"status": strconv.Itoa(response.StatusCode), "etag": response.Header.Get("ETag"), "id": answer.ID}
	return pintle.Desired{Status: status{seen}}, err
}

func fail(_ *pintle.Context, c *check) (pintle.Desired, error) {
	switch c.Spec.Text {
	case "invalid":
		return pintle.Desired{}, pintle.InvalidField("spec.text", "it is wrong")
	case "retry":
		return pintle.Desired{}, pintle.Retry("NotYet", "try again")
	case "later":
		return pintle.Desired{}, pintle.RetryAfter(90*time.Second, "NotYet", "try later")
	}
	panic(c.Spec.Text)
}
