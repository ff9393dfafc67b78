package pintle

import (
	"encoding/json"

	"pintle.dev/pintle/internal/contract"
)

// guest is a Plugin as the host and pintletest call it.
type guest Plugin

func init() {
	contract.GuestOf = func(plugin any) contract.Guest { return guest(plugin.(Plugin)) }
}

// typeMeta is the kind of an object.
type typeMeta struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
}

func (g guest) controllerOf(object []byte) (*controller, error) {
	if len(g.Controllers) == 1 {
		return g.Controllers[0].untyped(), nil
	}
	var meta typeMeta
	if err := json.Unmarshal(object, &meta); err != nil {
		return nil, err
	}
	for _, typed := range g.Controllers {
		if c := typed.untyped(); c.Kind.is(meta.APIVersion, meta.Kind) {
			return c, nil
		}
	}
	return nil, Invalid("UnknownKind", "the plugin has no controller of %s (%s)", meta.Kind, meta.APIVersion)
}

func (g guest) Reconcile(
	host contract.Host, parent []byte, children []contract.Observed,
) (*contract.Desired, *contract.Failure) {
	return g.pass(host, parent, children, func(ctx *Context) (*contract.Desired, error) {
		if ctx.controller.Reconcile == nil {
			return nil, ctx.controller.lacks("Reconcile")
		}
		desired, err := ctx.controller.Reconcile(ctx, (*json.RawMessage)(&parent))
		if err != nil {
			return nil, err
		}
		reply, err := ctx.reply(desired, false)
		// No metadata at all would leave in place what earlier replies held.
		if err == nil && reply.Metadata == nil && ctx.controller.WritesMetadata {
			reply.Metadata = []byte("{}")
		}
		return reply, err
	})
}

func (g guest) Finalize(
	host contract.Host, parent []byte, children []contract.Observed,
) (*contract.Desired, *contract.Failure) {
	return g.pass(host, parent, children, func(ctx *Context) (*contract.Desired, error) {
		if ctx.controller.Finalize == nil {
			return nil, ctx.controller.lacks("Finalize")
		}
		progress, err := ctx.controller.Finalize(ctx, (*json.RawMessage)(&parent))
		switch {
		case err != nil:
			return nil, err
		case progress.desired != nil:
			return ctx.reply(*progress.desired, progress.isDone)
		case progress.isDone:
			return nil, nil
		default:
			// Taken for an empty reply, it would have the host prune every child.
			return nil, Invalid("InvalidReply", "Finalize must return pintle.Done, DoneWith or Pending, or an error")
		}
	})
}

func (g guest) pass(
	host contract.Host, parent []byte, children []contract.Observed, hook func(*Context) (*contract.Desired, error),
) (*contract.Desired, *contract.Failure) {
	c, err := g.controllerOf(parent)
	if err != nil {
		return nil, failure(err, "ReconcileError")
	}
	reply, err := hook(newContext(host, c, parent, children))
	if err != nil {
		return nil, failure(err, "ReconcileError")
	}
	return reply, nil
}

func (g guest) Admit(host contract.Host, object, old []byte) (changed []byte, warnings []string, _ *contract.Failure) {
	c, err := g.controllerOf(object)
	if err == nil && c.admit == nil {
		err = c.lacks("Admit")
	}
	if err == nil {
		changed, warnings, err = c.admit(newContext(host, c, object, nil), object, old)
	}
	if err != nil {
		return nil, nil, failure(err, "InvalidSpec")
	}
	return changed, warnings, nil
}

func (g guest) Convert(object []byte, apiVersion string) (converted []byte, _ *contract.Failure) {
	c, err := g.controllerOf(object)
	if err == nil && c.convert == nil {
		err = c.lacks("Versions")
	}
	if err == nil {
		converted, err = c.convert(object, apiVersion)
	}
	if err != nil {
		return nil, failure(err, "ConversionFailed")
	}
	return converted, nil
}
