package patterns

import (
	"encoding/json"
	"fmt"
	"time"

	"pintle.dev/pintle"
	"pintle.dev/pintle/internal/tree"
	"pintle.dev/pintle/kinds"
	"pintle.dev/pintle/metav1"
)

// RunState is how far a one-off Job has come.
type RunState string

const (
	// RunPending is for a Job that does not exist yet.
	RunPending RunState = "Pending"
	// RunRunning is for one that exists and has not finished.
	RunRunning RunState = "Running"
	// RunSucceeded is for one that completed.
	RunSucceeded RunState = "Succeeded"
	// RunFailed is for one that failed, or was deleted before it was seen to finish.
	RunFailed RunState = "Failed"
)

// Run is what [RunOnce] decided.
type Run struct {
	State RunState
	// Message says why it failed.
	Message string
	// Desired has the Job and its record. Merge it into the reply.
	Desired pintle.Desired
}

// record is the data of the ConfigMap that outlasts the Job.
type record struct {
	State   RunState    `json:"state"`
	Message string      `json:"message,omitempty"`
	Since   metav1.Time `json:"since"`
}

// RunOnce runs a Job once for each name, and remembers the outcome after the Job is gone. To run it again, change its
// name.
//
// The record is a ConfigMap named <job>-run, so the controller must list ConfigMaps as children too. It lasts for as
// long as replies have it. The Job's ttlSecondsAfterFinished is honoured, but counted from when the outcome was
// recorded: Kubernetes could otherwise delete the Job while the host is down, and the outcome with it.
func RunOnce(ctx *pintle.Context, job pintle.Child) (Run, error) {
	object, err := pintle.MapOf(job.Object)
	if err != nil {
		return Run{}, err
	}
	ttl, hasTTL := takeTTL(object)
	job.Object, job.Update = verbatim(object), pintle.UpdateCreateOnly

	id := pintle.IDOf(object)
	recordID := kinds.ConfigMap.ID(pintle.SafeName(kinds.ConfigMap, id.Name, "-run")).In(id.Namespace)
	live, now := ctx.Child(id), metav1.NewTime(ctx.Now())
	var stored record
	if err := ctx.Child(recordID).Field("/data", &stored); err != nil {
		return Run{}, err
	}

	var desired pintle.Desired
	switch isFinal := stored.State == RunSucceeded || stored.State == RunFailed; {
	case isFinal && live == nil:
	case isFinal && hasTTL && !stored.Since.Add(ttl).After(now.Time):
		desired.Remove = []pintle.ObjectID{id}
	case isFinal:
		desired.Keep = []pintle.ObjectID{id}
		if hasTTL {
			desired.RequeueAt = stored.Since.Add(ttl)
		}
	case live != nil:
		if state, message := stateOf(live); state != stored.State {
			stored = record{state, message, now}
		}
		// It is kept and not returned, so that the host cannot create it again if it has just been deleted.
		desired.Keep = []pintle.ObjectID{id}
	case stored.State != "":
		stored = record{RunFailed, fmt.Sprintf("%s was deleted before it was seen to finish", id), now}
	default:
		return Run{State: RunPending, Desired: pintle.Desired{Children: []pintle.Child{job}}}, nil
	}

	fields := pintle.Map{"metadata": metav1.ObjectMeta{Namespace: id.Namespace}, "data": stored}
	desired.Children = pintle.Children(kinds.ConfigMap.Object(recordID.Name, fields))
	return Run{State: stored.State, Message: stored.Message, Desired: desired}, nil
}

func takeTTL(job tree.Object) (ttl time.Duration, isSet bool) {
	const key = "ttlSecondsAfterFinished"
	spec, _ := job["spec"].(tree.Object)
	number, _ := spec[key].(json.Number)
	delete(spec, key)
	seconds, err := number.Int64()
	return time.Duration(seconds) * time.Second, err == nil
}

func stateOf(job *pintle.Observed) (state RunState, message string) {
	switch job.Health {
	case pintle.HealthReady:
		return RunSucceeded, ""
	case pintle.HealthFailed:
		return RunFailed, job.Message
	default:
		return RunRunning, ""
	}
}
