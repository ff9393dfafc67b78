package patterns

import (
	"pintle.dev/pintle"
	"pintle.dev/pintle/internal/tree"
)

// revisionKey is the annotation that says which body a member was last given.
const revisionKey = "sdk.pintle.dev/revision"

// Rollout is what [Roll] decided.
type Rollout struct {
	// Children are all the members, to be returned in the reply.
	Children []pintle.Child
	// Done says that every member is up to date and ready.
	Done bool
}

// Roll updates members one at a time, in the order given, each once those before it are ready again.
//
// A member that is missing is created at once, from its new body, however the others fare. A bad change stops at the
// first member. Members that are out of date and not ready go first, so reverting the change recovers.
func Roll(ctx *pintle.Context, children []pintle.Child) (Rollout, error) {
	members := make([]member, len(children))
	next, isSettling := -1, false
	for i, child := range children {
		m, err := newMember(ctx, child)
		if err != nil {
			return Rollout{}, err
		}
		members[i] = m
		if !m.isOutdated && !m.isReady {
			isSettling = true
		}
		if m.isOutdated && (next < 0 || members[next].isReady && !m.isReady) {
			next = i
		}
	}

	rollout := Rollout{Done: next < 0 && !isSettling}
	for i, m := range members {
		if m.isOutdated && (isSettling || i != next) {
			m.child.Update = pintle.UpdateCreateOnly
		}
		rollout.Children = append(rollout.Children, m.child)
	}
	return rollout, nil
}

type member struct {
	child               pintle.Child
	isOutdated, isReady bool
}

func newMember(ctx *pintle.Context, child pintle.Child) (member, error) {
	object, err := pintle.MapOf(child.Object)
	if err != nil {
		return member{}, err
	}
	revision := checksumOfTree(object)
	tree.Within(object, "metadata", "annotations")[revisionKey] = revision
	child.Object = verbatim(object)

	live := ctx.Child(pintle.IDOf(object))
	var annotations map[string]string
	err = live.Field("/metadata/annotations", &annotations)
	return member{child, live != nil && annotations[revisionKey] != revision, live.IsReady()}, err
}
