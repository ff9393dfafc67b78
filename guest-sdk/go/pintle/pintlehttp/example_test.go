package pintlehttp_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"

	"pintle.dev/pintle"
	"pintle.dev/pintle/pintlehttp"
	"pintle.dev/pintle/pintletest"
)

type Record struct{}

var records = pintle.Register[Record](pintle.Kind{APIVersion: "example.com/v1", Kind: "Record", Plural: "records"})

func reconcile(ctx *pintle.Context, _ *Record) (pintle.Desired, error) {
	response, err := pintlehttp.Client(ctx).Post("https://dns.example.com/records", "text/plain", strings.NewReader("shop"))
	if err != nil {
		return pintle.Desired{}, err
	}
	defer response.Body.Close()
	id, err := io.ReadAll(response.Body)
	return pintle.Desired{Status: pintle.Map{"id": string(id), "code": response.StatusCode}}, err
}

func ExampleClient() {
	plugin := pintle.Plugin{
		Hosts:       []string{"dns.example.com"},
		Controllers: []pintle.AnyController{pintle.Controller[Record]{Kind: records, Reconcile: reconcile}},
	}

	// In a test, a handler stands in for every server.
	provider := http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		name, _ := io.ReadAll(request.Body)
		w.WriteHeader(http.StatusCreated)
		fmt.Fprintf(w, "%s at %s", name, request.Host)
	})
	env := pintletest.Env{Plugin: plugin, HTTP: provider}
	reply, _ := env.Reconcile(Record{})
	fmt.Println(reply.Status)
	// Output: map[code:201 id:shop at dns.example.com]
}
