package main

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"runtime"
	"strings"
	"time"

	"pintle.dev/pintle"
	"pintle.dev/pintle/kinds"
	"pintle.dev/pintle/metav1"
	"pintle.dev/pintle/pintlehttp"
)

func send(ctx *pintle.Context, method, url, body string) ([]any, error) {
	request, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("X-Token", "sesame")
	response, err := pintlehttp.Client(ctx).Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	return []any{response.StatusCode, response.Header.Get("X-Token"), json.RawMessage(answer)}, err
}

func look(ctx *pintle.Context) (pintle.Map, error) {
	ctx.Log.With("a", 1).Debug("logged", "b", "c d")
	slog.Warn("by default")
	fmt.Print("printed")
	ctx.Warningf("Seen", "%s", "all")
	ctx.SetGauge("size", 3)

	var config, there, child json.RawMessage
	pod := ctx.Children(kinds.Pod)[0]
	secret, _ := ctx.Secret("token")
	_, hasOther := ctx.Secret("other")
	_, getErr := ctx.Get(kinds.Pod.ID("there"), &there)
	isThere, absentErr := ctx.Get(kinds.Pod.ID("absent"), new(any))
	listed, listErr := pintle.ListKind[any](ctx, kinds.Pod, pintle.Query{Labels: "a=b", Everywhere: true})
	exchange, httpErr := send(ctx, "PUT", "https://api.test/path?query", strings.Repeat("x", 10_000))
	err := errors.Join(ctx.Config(&config), pod.Decode(&child), getErr, absentErr, listErr, httpErr)
	return pintle.Map{
		"now":      []any{ctx.Now(), time.Now().Unix()},
		"context":  []any{ctx.DryRun(), config, hex.EncodeToString(secret), hasOther, hex.EncodeToString(ctx.RandomBytes(4))},
		"failures": ctx.WriteFailures(),
		"child":    []any{pod.ID.Name, pod.Health == pintle.HealthFailed, pod.Message, child},
		"reads":    []any{there, isThere, listed},
		"http":     exchange,
		"args":     os.Args,
	}, err
}

// measure adds up the bytes that it is handed. The collector runs between the reads, and must leave them all whole.
func measure(ctx *pintle.Context) (pintle.Map, error) {
	type blob struct{ Data string }
	var children, read, fetched int
	for range 4 {
		blobs, err := pintle.ListKind[blob](ctx, kinds.Pod, pintle.Query{})
		if err != nil {
			return nil, err
		}
		runtime.GC()
		for _, b := range blobs {
			read += strings.Count(b.Data, "x")
		}
	}
	for range 32 {
		response, err := pintlehttp.Client(ctx).Get("https://api.test/")
		if err != nil {
			return nil, err
		}
		count, _ := io.Copy(io.Discard, response.Body)
		fetched += int(count)
	}
	for _, child := range ctx.Children(kinds.Pod) {
		var b blob
		if err := child.Decode(&b); err != nil {
			return nil, err
		}
		children += strings.Count(b.Data, "x")
	}
	return pintle.Map{"children": children, "read": read, "fetched": fetched}, nil
}

func sendPrivately(ctx *pintle.Context, parent *probe) (pintle.Map, error) {
	certificate, key := []byte(parent.PEM[0]), []byte(parent.PEM[1])
	if err := ctx.SetTLS(pintle.TLS{Authority: certificate, Certificate: certificate, Key: key}); err != nil {
		return nil, err
	}
	exchange, err := send(ctx, "GET", "https://api.test/", "")
	if err != nil {
		return nil, err
	}
	return pintle.Map{"sent": exchange[2]}, nil
}

func reach(ctx *pintle.Context, parent *probe) (pintle.Desired, error) {
	var served []bool
	for _, kind := range []pintle.Kind{kinds.Pod, absent, {APIVersion: "apps/v1"}} {
		isServed, err := ctx.IsServed(kind)
		if err != nil {
			return pintle.Desired{}, err
		}
		served = append(served, isServed)
	}
	version, versionErr := ctx.ServerVersion()
	token, tokenErr := ctx.Token("login", "vault")
	pods, listErr := pintle.ListKind[struct{ Metadata metav1.ObjectMeta }](ctx, kinds.Pod, pintle.Query{})

	far := kinds.ConfigMap.Object("far", pintle.Map{"metadata": metav1.ObjectMeta{Namespace: parent.Far}})
	theirs := kinds.ConfigMap.Object("theirs", pintle.Map{"data": pintle.Map{"a": "ours"}})
	desired := pintle.Desired{
		Children: []pintle.Child{{Object: far, ReadyWhen: "has(self.data)", OrphanDependents: true}},
		Patches:  []pintle.Patch{{Object: theirs, Force: true, LeaveOnRelease: true}},
		Status:   pintle.Map{"served": served, "version": version.GitVersion, "tokenParts": len(strings.Split(token, "."))},
	}
	for _, pod := range pods {
		desired.Evict = append(desired.Evict, pintle.Eviction{Name: pod.Metadata.Name, UID: pod.Metadata.UID})
	}
	return desired, errors.Join(versionErr, tokenErr, listErr)
}
