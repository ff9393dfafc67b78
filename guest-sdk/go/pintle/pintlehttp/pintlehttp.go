// Package pintlehttp sends HTTP requests through the host, which allows only the registration's allowedHosts. The
// sandbox has no sockets, so http.DefaultClient reaches nothing.
//
// It is apart from package pintle because net/http makes a plugin larger.
package pintlehttp

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"pintle.dev/pintle/internal/contract"
)

// Client returns a client for the call that ctx belongs to: a *pintle.Context, or one derived from it. Hand it to any
// library that takes an *http.Client.
func Client(ctx context.Context) *http.Client {
	return &http.Client{Transport: Transport(ctx)}
}

// Transport returns the http.RoundTripper of [Client]. Bodies are buffered whole, and one request is under way at a
// time. Once it is sent, only the call's own timeout ends a request.
func Transport(ctx context.Context) http.RoundTripper {
	host, _ := ctx.Value(contract.HostKey{}).(contract.Host)
	return transport{host}
}

type transport struct {
	host contract.Host
}

// RoundTrip implements http.RoundTripper.
func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	body, err := readBody(request)
	switch {
	case err != nil:
		return nil, err
	case t.host == nil:
		return nil, errors.New("pintlehttp needs the context that the hook was given, or one derived from it")
	case request.URL.Scheme != "http" && request.URL.Scheme != "https":
		return nil, fmt.Errorf("the scheme %q is neither http nor https", request.URL.Scheme)
	case request.Context().Err() != nil:
		return nil, context.Cause(request.Context())
	}

	header := map[string][]string{}
	for name, values := range request.Header {
		// The host manages the connection, and refuses these.
		if name = strings.ToLower(name); name != "host" && name != "connection" && name != "content-length" {
			header[name] = append(header[name], values...)
		}
	}
	if len(body) > 0 {
		header["content-length"] = []string{strconv.Itoa(len(body))}
	}
	method := request.Method
	if method == "" {
		method = http.MethodGet
	}
	answer, err := t.host.Send(contract.Request{
		Method:    method,
		Scheme:    request.URL.Scheme,
		Authority: request.URL.Host,
		Target:    request.URL.RequestURI(),
		Header:    header,
		Body:      body,
	})
	if err != nil {
		return nil, err
	}
	return response(request, answer), nil
}

func readBody(request *http.Request) ([]byte, error) {
	if request.Body == nil {
		return nil, nil
	}
	defer request.Body.Close()
	return io.ReadAll(request.Body)
}

func response(request *http.Request, answer contract.Response) *http.Response {
	header := http.Header{}
	for name, values := range answer.Header {
		header[http.CanonicalHeaderKey(name)] = values
	}
	return &http.Response{
		Status:        fmt.Sprintf("%d %s", answer.Status, http.StatusText(answer.Status)),
		StatusCode:    answer.Status,
		Proto:         "HTTP/1.1",
		ProtoMajor:    1,
		ProtoMinor:    1,
		Header:        header,
		Body:          io.NopCloser(bytes.NewReader(answer.Body)),
		ContentLength: int64(len(answer.Body)),
		Request:       request,
	}
}
