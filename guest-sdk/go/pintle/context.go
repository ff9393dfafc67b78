package pintle

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"time"

	"pintle.dev/pintle/internal/contract"
)

// Context is the circumstances of one call: the observed children, the clock, and reads of other objects. It is also a
// context.Context, which is never cancelled: the host itself ends a call that takes too long.
type Context struct {
	context.Context
	// Log writes to the host's log, which adds the plugin and the parent.
	Log *slog.Logger

	host       contract.Host
	controller *controller
	parent     []byte
	children   []contract.Observed
}

func newContext(host contract.Host, c *controller, parent []byte, children []contract.Observed) *Context {
	logger := slog.New(logHandler{host: host})
	adoptLogger(logger)
	return &Context{
		Context:    context.WithValue(context.Background(), contract.HostKey{}, host),
		Log:        logger,
		host:       host,
		controller: c,
		parent:     parent,
		children:   children,
	}
}

// Now returns the time in UTC. It stands still for the whole call. In the sandbox time.Now does too, but only this one
// follows a test's clock.
func (ctx *Context) Now() time.Time {
	return time.UnixMilli(int64(ctx.host.NowMs())).UTC()
}

// DryRun reports whether this is a preview, whose reply is shown and not applied.
func (ctx *Context) DryRun() bool {
	return ctx.host.DryRun()
}

// Config reads the registration's config into a pointer. What the config does not set stays as it was, so set the
// defaults first.
func (ctx *Context) Config(into any) error {
	config := ctx.host.Config()
	if config == nil {
		return nil
	}
	if err := json.Unmarshal(config, into); err != nil {
		return Invalid("InvalidConfig", "the registration's config: %s", misfit(err))
	}
	return nil
}

// Secret returns a value from the registration's configSecret.
func (ctx *Context) Secret(key string) (value []byte, found bool) {
	return ctx.host.Secret(key)
}

// Attachment returns the data that is attached to the plugin's component under a name. Under `go test` there is none.
func (ctx *Context) Attachment(name string) (data []byte, found bool) {
	return ctx.host.Attachment(name)
}

// RandomBytes returns up to 64 KiB that are fit for keys and passwords. They differ in every call, so store what you
// make of them, as patterns.GeneratedSecret does.
func (ctx *Context) RandomBytes(count int) []byte {
	return ctx.host.RandomBytes(uint32(count))
}

// WriteFailure is a child that the last pass could not write.
type WriteFailure struct {
	ID              ObjectID
	Reason, Message string
}

// WriteFailures returns the children that the last pass could not write. There are none after the host restarts.
func (ctx *Context) WriteFailures() []WriteFailure {
	var failures []WriteFailure
	for _, failed := range ctx.host.WriteFailures() {
		failures = append(failures, WriteFailure{ObjectID(failed.ID), failed.Reason, failed.Message})
	}
	return failures
}

// Eventf records a normal Event on the parent. The reason is one CamelCase word.
func (ctx *Context) Eventf(reason, format string, args ...any) {
	ctx.host.EmitEvent(false, reason, fmt.Sprintf(format, args...))
}

// Warningf records a warning Event on the parent.
func (ctx *Context) Warningf(reason, format string, args ...any) {
	ctx.host.EmitEvent(true, reason, fmt.Sprintf(format, args...))
}

// SetGauge sets one of [Plugin.Gauges] for this parent.
func (ctx *Context) SetGauge(name string, value float64) {
	ctx.host.SetGauge(name, value)
}

// IsServed reports whether the cluster serves a kind at its version. If the kind has only an APIVersion, it reports
// whether that is served at all. A later change reconciles the parent again. It needs [FeatureDiscovery].
func (ctx *Context) IsServed(kind Kind) (bool, error) {
	if err := ctx.controller.requireFeature(FeatureDiscovery, "Context.IsServed"); err != nil {
		return false, err
	}
	isServed, problem := ctx.host.IsServed(kind.APIVersion, kind.Kind)
	return isServed, refusal(problem)
}

// ServerVersion is the version of the API server.
type ServerVersion struct {
	Major, Minor int
	// GitVersion is the whole of it, such as "v1.34.3".
	GitVersion string
}

// ServerVersion returns the version of the API server. It needs [FeatureDiscovery].
func (ctx *Context) ServerVersion() (ServerVersion, error) {
	if err := ctx.controller.requireFeature(FeatureDiscovery, "Context.ServerVersion"); err != nil {
		return ServerVersion{}, err
	}
	return ServerVersion(ctx.host.ServerVersion()), nil
}

// Token returns a token, valid for five to ten minutes, of one of [Controller.Tokens] in the parent's namespace. A
// preview and Admit get a placeholder that no server accepts.
func (ctx *Context) Token(serviceAccount string, audiences ...string) (string, error) {
	return ctx.TokenIn("", serviceAccount, audiences...)
}

// TokenIn is like [Context.Token] for a cluster-scoped parent, which must name the namespace.
func (ctx *Context) TokenIn(namespace, serviceAccount string, audiences ...string) (string, error) {
	token, problem := ctx.host.Token(namespace, serviceAccount, audiences)
	return token, refusal(problem)
}

// TLS is what requests to a service under a private authority need. Each field is PEM, and may be nil.
type TLS struct {
	// Authority replaces the system's authorities and the registration's caBundle.
	Authority []byte
	// Certificate and Key are the client's.
	Certificate, Key []byte
}

// SetTLS applies to this call's later HTTP requests. It needs [FeatureTLS].
func (ctx *Context) SetTLS(tls TLS) error {
	if err := ctx.controller.requireFeature(FeatureTLS, "Context.SetTLS"); err != nil {
		return err
	}
	return refusal(ctx.host.SetTLS(tls.Authority, tls.Certificate, tls.Key))
}

// User is who makes an admission request.
type User struct {
	Name, UID string
	Groups    []string
}

// Requester returns who makes the request that [Controller.Admit] answers. It is nil in other hooks.
func (ctx *Context) Requester() *User {
	return (*User)(ctx.host.Requester())
}
