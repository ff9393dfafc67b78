package pintle

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"pintle.dev/pintle/internal/contract"
	"pintle.dev/pintle/internal/tree"
)

// reply turns a Desired into the contract's. isDone makes it Finalize's last.
func (ctx *Context) reply(desired Desired, isDone bool) (*contract.Desired, error) {
	reply := &contract.Desired{Keep: lowerIDs(desired.Keep), Remove: lowerIDs(desired.Remove)}
	for i, child := range desired.Children {
		lowered, err := ctx.lowerChild(child)
		if err != nil {
			return nil, invalidReply(fmt.Sprintf("Children[%d]", i), err)
		}
		reply.Children = append(reply.Children, lowered)
	}

	var err error
	if reply.Status, err = lowerStatus(desired); err != nil {
		return nil, invalidReply("Status", err)
	}
	if len(desired.Labels)+len(desired.Annotations) > 0 {
		metadata, _ := tree.Of(Map{"labels": desired.Labels, "annotations": desired.Annotations})
		reply.Metadata = tree.Text(metadata)
	}
	if desired.RequeueAfter > 0 {
		reply.RequeueAfterMs = milliseconds(desired.RequeueAfter)
	}
	if !desired.RequeueAt.IsZero() {
		if delay := desired.RequeueAt.Sub(ctx.Now()); reply.RequeueAfterMs == nil || delay < desired.RequeueAfter {
			reply.RequeueAfterMs = milliseconds(delay)
		}
	}
	reply.Extensions, err = ctx.lowerExtensions(desired, isDone)
	return reply, err
}

func invalidReply(field string, err error) error {
	if known := new(Error); errors.As(err, &known) {
		return err
	}
	return Invalid("InvalidReply", "%s: %w", field, err)
}

func lowerIDs(ids []ObjectID) []contract.ObjectID {
	lowered := make([]contract.ObjectID, len(ids))
	for i, id := range ids {
		lowered[i] = contract.ObjectID(id)
	}
	return lowered
}

// extensionsText leaves out an empty object, and callers every key that is not in use, since a host that does not know
// a key refuses the reply.
func extensionsText(extensions Map) []byte {
	if len(extensions) == 0 {
		return nil
	}
	return tree.Text(extensions)
}

func (ctx *Context) lowerChild(child Child) (contract.Child, error) {
	object, err := MapOf(child.Object)
	if child.Update > UpdateReplace || child.Removal > RemovalRetain {
		err = errors.New("its Update or Removal is none of the constants")
	}
	extensions := Map{}
	if child.OrphanDependents {
		extensions["propagation"] = "orphan"
		err = cmp.Or(err, ctx.controller.requireFeature(FeatureOrphan, "Child.OrphanDependents"))
	}
	if child.ReadyWhen != "" {
		extensions["readyWhen"] = child.ReadyWhen
		err = cmp.Or(err, ctx.controller.requireFeature(FeatureReadyWhen, "Child.ReadyWhen"))
	}
	return contract.Child{
		Object:        tree.Text(object),
		Update:        uint8(child.Update),
		Removal:       uint8(child.Removal),
		After:         lowerIDs(child.After),
		YieldedFields: child.YieldedFields,
		Extensions:    extensionsText(extensions),
	}, err
}

func lowerStatus(desired Desired) ([]byte, error) {
	value, err := tree.Of(desired.Status)
	if err != nil || value == nil && len(desired.Conditions) == 0 {
		return nil, err
	}
	status, isObject := value.(Map)
	if value == nil {
		status = Map{}
	} else if !isObject {
		return nil, fmt.Errorf("a %T is not an object", desired.Status)
	}

	for _, added := range desired.Conditions {
		conditions, _ := status["conditions"].([]any)
		conditions = slices.DeleteFunc(conditions, func(other any) bool { return tree.String(other, "type") == added.Type })
		condition := Map{"type": added.Type, "status": "False", "reason": added.Reason, "message": added.Message}
		if added.Status {
			condition["status"] = "True"
		}
		status["conditions"] = append(conditions, condition)
	}
	return tree.Text(status), nil
}

func (ctx *Context) lowerExtensions(desired Desired, isDone bool) ([]byte, error) {
	extensions := Map{}
	if isDone {
		extensions["done"] = true
	}
	if desired.RequeueOnStatusChange {
		extensions["requeueOnStatusChange"] = true
	}
	if len(desired.Evict) > 0 {
		if err := ctx.controller.requireFeature(FeatureEvict, "Desired.Evict"); err != nil {
			return nil, err
		}
		extensions["evict"], _ = tree.Of(desired.Evict)
	}
	var patches []any
	for i, patch := range desired.Patches {
		lowered, err := ctx.lowerPatch(patch)
		if err != nil {
			return nil, invalidReply(fmt.Sprintf("Patches[%d]", i), err)
		}
		patches = append(patches, lowered)
		extensions["patches"] = patches
	}
	return extensionsText(extensions), nil
}

func (ctx *Context) lowerPatch(patch Patch) (Map, error) {
	treeOf := tree.OfPartial
	if patch.OfParent {
		treeOf = ctx.patchOfParent
	}
	object, err := withKind(patch.Object, treeOf)
	lowered := Map{"object": object}
	if patch.Subresource != "" {
		lowered["subresource"] = string(patch.Subresource)
	}
	if patch.Force {
		lowered["force"] = true
	}
	if patch.LeaveOnRelease {
		lowered["onRelease"] = "leave"
	}
	return lowered, err
}

// patchOfParent returns the fields with the parent's kind and name.
func (ctx *Context) patchOfParent(fields any) (any, error) {
	value, err := tree.OfPartial(fields)
	object, isObject := value.(Map)
	if !isObject {
		return value, err
	}
	object["apiVersion"], object["kind"] = ctx.controller.Kind.APIVersion, ctx.controller.Kind.Kind
	metadata, _ := tree.Parse(tree.Find(ctx.parent, "/metadata"))
	for _, key := range []string{"namespace", "name", "uid"} {
		if value := tree.Get(metadata, key); value != nil {
			tree.Within(object, "metadata")[key] = value
		}
	}
	return object, err
}
