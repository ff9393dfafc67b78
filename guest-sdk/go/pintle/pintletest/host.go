package pintletest

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http/httptest"
	"slices"
	"time"

	"pintle.dev/pintle"
	"pintle.dev/pintle/internal/contract"
	"pintle.dev/pintle/internal/tree"
)

// host answers one call's imports from an Env.
type host struct {
	env       *Env
	parent    []byte
	namespace string
	// manifest is the plugin's, and controller its part for the parent's kind.
	manifest, controller any
	isAdmitting          bool
}

func (e *Env) newHost(parent any) *host {
	if !e.isSeeded {
		e.random.Seed([32]byte{})
		e.isSeeded = true
	}
	e.Logs, e.Events, e.Gauges, e.TLS = nil, nil, map[string]float64{}, pintle.TLS{}

	object := e.parentOf(parent)
	h := &host{env: e, parent: tree.Text(object), namespace: pintle.IDOf(object).Namespace, manifest: e.manifest()}
	h.controller = controllerOf(h.manifest, object)
	return h
}

func (e *Env) manifest() any {
	return parse(contract.GuestOf(e.Plugin).Describe())
}

func controllerOf(manifest any, parent pintle.Map) any {
	id := pintle.IDOf(parent)
	further, _ := tree.Get(manifest, "controllers").([]any)
	for _, controller := range append(further, manifest) {
		if describes(tree.Get(controller, "parent"), id.APIVersion, id.Kind) {
			return controller
		}
	}
	panic(fmt.Sprintf("pintletest: the plugin has no controller of %s (%s)", id.Kind, id.APIVersion))
}

func describes(described any, apiVersion, kind string) bool {
	return isSameKind(tree.String(described, "apiVersion"), tree.String(described, "kind"), apiVersion, kind)
}

// parentOf fills in what the API server would.
func (e *Env) parentOf(parent any) pintle.Map {
	object := mapOf(parent)
	metadata := tree.Within(object, "metadata")
	metadata["uid"] = cmp.Or(tree.String(metadata, "uid"), "00000000-0000-0000-0000-000000000001")
	if tree.Get(controllerOf(e.manifest(), object), "parent", "namespaced") == true {
		metadata["namespace"] = cmp.Or(tree.String(metadata, "namespace"), "default")
	}
	return object
}

// declared returns a kind's entry in one of the controller's lists, or nil.
func (h *host) declared(list, apiVersion, kind string) any {
	entries, _ := tree.Get(h.controller, list).([]any)
	for _, entry := range entries {
		if describes(entry, apiVersion, kind) {
			return entry
		}
	}
	return nil
}

// placed returns an object with the parent's namespace, unless it has another or its kind has none.
func (h *host) placed(object any, list string) pintle.Map {
	fields := mapOf(object)
	id := pintle.IDOf(fields)
	if id.Namespace == "" && tree.Get(h.declared(list, id.APIVersion, id.Kind), "namespaced") == true {
		tree.Within(fields, "metadata")["namespace"] = h.namespace
	}
	return fields
}

func (h *host) Get(id contract.ObjectID) ([]byte, *contract.Problem) {
	query := contract.Query{APIVersion: id.APIVersion, Kind: id.Kind, Fields: "metadata.name=" + id.Name}
	if id.Namespace != "" {
		query.Scope, query.Namespace = contract.InNamespace, id.Namespace
	}
	found, problem := h.List(query)
	if len(found) == 0 {
		return nil, problem
	}
	return found[0], nil
}

func (h *host) List(query contract.Query) ([][]byte, *contract.Problem) {
	declared := h.declared("reads", query.APIVersion, query.Kind)
	if declared == nil {
		return nil, problem("ReadDenied", "the controller does not list %s in Reads", query.Kind)
	}
	namespace := cmp.Or(query.Namespace, h.namespace)
	if query.Scope == contract.AllNamespaces || tree.Get(declared, "namespaced") == false {
		namespace = ""
	}
	if namespace != h.namespace && tree.String(declared, "scope") != "cluster" {
		return nil, problem("ReadDenied", "the controller does not list %s in ReadsEverywhere", query.Kind)
	}
	labels, err := parseSelector(query.Labels)
	fields, fieldsErr := parseSelector(query.Fields)
	if err = cmp.Or(err, fieldsErr); err != nil {
		return nil, problem("InvalidRead", "%v", err)
	}

	var found [][]byte
	for _, candidate := range h.env.Objects {
		object := h.placed(candidate, "reads")
		id := pintle.IDOf(object)
		if describes(declared, id.APIVersion, id.Kind) && (namespace == "" || id.Namespace == namespace) &&
			labels.matchesLabels(object) && fields.matchesFields(object) {
			if tree.Get(declared, "metadataOnly") == true {
				object = metadataOf(object)
			}
			found = append(found, tree.Text(object))
		}
	}
	return found, nil
}

func metadataOf(object pintle.Map) pintle.Map {
	metadata := maps.Clone(tree.Within(object, "metadata"))
	delete(metadata, "resourceVersion")
	if annotations, ok := metadata["annotations"].(pintle.Map); ok {
		annotations = maps.Clone(annotations)
		delete(annotations, "kubectl.kubernetes.io/last-applied-configuration")
		metadata["annotations"] = annotations
	}
	return pintle.Map{"apiVersion": object["apiVersion"], "kind": object["kind"], "metadata": metadata}
}

func problem(reason, format string, args ...any) *contract.Problem {
	return &contract.Problem{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

func (h *host) NowMs() uint64 {
	if h.env.Now.IsZero() {
		return uint64(time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC).UnixMilli())
	}
	return uint64(h.env.Now.UnixMilli())
}

func (h *host) DryRun() bool { return h.env.DryRun }

func (h *host) Config() []byte {
	if h.env.Config == nil {
		return nil
	}
	config, err := tree.Of(h.env.Config)
	if err != nil {
		panic(fmt.Sprintf("pintletest: Config: %v", err))
	}
	return tree.Text(config)
}

func (h *host) Secret(key string) ([]byte, bool) {
	value, found := h.env.Secrets[key]
	return value, found
}

func (h *host) RandomBytes(count uint32) []byte {
	random := make([]byte, count)
	_, _ = h.env.random.Read(random) // It never fails.
	return random
}

func (h *host) WriteFailures() []contract.WriteFailure {
	var failures []contract.WriteFailure
	for _, failed := range h.env.WriteFailures {
		cause := contract.Problem{Reason: failed.Reason, Message: failed.Message}
		failures = append(failures, contract.WriteFailure{ID: contract.ObjectID(failed.ID), Problem: cause})
	}
	return failures
}

func (h *host) Log(level uint8, message string) {
	levels := []string{"TRACE", "DEBUG", "INFO", "WARN", "ERROR"}
	h.env.Logs = append(h.env.Logs, levels[level]+" "+message)
}

func (h *host) EmitEvent(warning bool, reason, message string) {
	h.env.Events = append(h.env.Events, Event{warning, reason, message})
}

func (h *host) SetGauge(name string, value float64) {
	if !slices.ContainsFunc(h.env.Plugin.Gauges, func(gauge pintle.Gauge) bool { return gauge.Name == name }) {
		panic(fmt.Sprintf("the plugin does not list %q in Gauges", name))
	}
	h.env.Gauges[name] = value
}

func (h *host) IsServed(apiVersion, kind string) (bool, *contract.Problem) {
	isLacking := func(unserved pintle.Kind) bool {
		return unserved.APIVersion == apiVersion && (unserved.Kind == kind || unserved.Kind == "" || kind == "")
	}
	return !slices.ContainsFunc(h.env.NotServed, isLacking), nil
}

func (h *host) ServerVersion() contract.ServerVersion {
	latest := pintle.ServerVersion{Major: 1, Minor: 34, GitVersion: "v1.34.0"}
	return contract.ServerVersion(cmp.Or(h.env.ServerVersion, latest))
}

func (h *host) SetTLS(authority, certificate, key []byte) *contract.Problem {
	h.env.TLS = pintle.TLS{Authority: authority, Certificate: certificate, Key: key}
	return nil
}

// Token returns "token-of-" and the account's name.
func (h *host) Token(_, serviceAccount string, audiences []string) (string, *contract.Problem) {
	for _, account := range Field[[]pintle.TokenAccount](h.controller, "/tokens") {
		isUndeclared := func(audience string) bool { return !slices.Contains(account.Audiences, audience) }
		if account.ServiceAccount == serviceAccount && !slices.ContainsFunc(audiences, isUndeclared) {
			return "token-of-" + serviceAccount, nil
		}
	}
	return "", problem("TokenDenied", "the controller does not list %s with %q in Tokens", serviceAccount, audiences)
}

func (h *host) Attachment(string) ([]byte, bool) {
	return nil, false
}

func (h *host) Requester() *contract.User {
	if !h.isAdmitting {
		return nil
	}
	return (*contract.User)(h.env.Requester)
}

func (h *host) Send(request contract.Request) (contract.Response, error) {
	if h.env.HTTP == nil {
		return contract.Response{}, errors.New("pintletest denied it, since the Env has no HTTP handler")
	}
	url := request.Scheme + "://" + request.Authority + request.Target
	incoming := httptest.NewRequest(request.Method, url, bytes.NewReader(request.Body))
	for name, values := range request.Header {
		for _, value := range values {
			incoming.Header.Add(name, value)
		}
	}
	recorder := httptest.NewRecorder()
	h.env.HTTP.ServeHTTP(recorder, incoming)
	return contract.Response{Status: recorder.Code, Header: recorder.Header(), Body: recorder.Body.Bytes()}, nil
}
