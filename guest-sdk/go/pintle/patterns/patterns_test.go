package patterns_test

import (
	"slices"
	"testing"
	"time"

	"pintle.dev/pintle"
	"pintle.dev/pintle/kinds"
	"pintle.dev/pintle/patterns"
	"pintle.dev/pintle/pintletest"
)

var jobID = kinds.Job.ID("migrate")

func migrating(run *patterns.Run) *pintletest.Env {
	env := envOf(func(ctx *pintle.Context, _ *Shop) (_ pintle.Desired, err error) {
		job := kinds.Job.Object(jobID.Name, pintle.Map{"spec": pintle.Map{"ttlSecondsAfterFinished": 60}})
		*run, err = patterns.RunOnce(ctx, pintle.Child{Object: job})
		return run.Desired, err
	})
	env.Now = time.Unix(1000, 0)
	pass(env, "")
	return env
}

func TestAJobIsRemovedAfterItsTTLAndNeverRunAgain(t *testing.T) {
	var run patterns.Run
	env := migrating(&run)
	if ttl := pintletest.Field[*int](env.Child(jobID).Object, "/spec/ttlSecondsAfterFinished"); ttl != nil {
		t.Error("Kubernetes could delete the Job before its outcome is recorded")
	}
	pass(env, "")
	if reply := pass(env, ""); reply.RequeueAfter != time.Minute || env.Child(jobID) == nil {
		t.Errorf("it waits %s", reply.RequeueAfter)
	}
	env.Now = env.Now.Add(time.Minute)
	for range 2 {
		if pass(env, ""); env.Child(jobID) != nil || run.State != patterns.RunSucceeded {
			t.Errorf("the run is %+v", run)
		}
	}
}

func TestAJobThatIsDeletedWhileItRunsHasFailed(t *testing.T) {
	var run patterns.Run
	env := migrating(&run)
	env.Child(jobID).Health = pintle.HealthProgressing
	pass(env, "")
	isJob := func(child pintletest.Observed) bool { return pintle.IDOf(child.Object) == jobID }
	env.Children = slices.DeleteFunc(env.Children, isJob)
	if pass(env, ""); run.State != patterns.RunFailed || env.Child(jobID) != nil {
		t.Errorf("the run is %+v", run)
	}
}

func TestABadChangeStopsAtTheFirstMemberAndRevertingRecovers(t *testing.T) {
	env := envOf(rollMembers)
	pass(env, "good")
	for _, step := range []struct{ image, want string }{{"bad", "bad good"}, {"bad", "bad good"}, {"good", "good good"}} {
		if pass(env, step.image); images(env) != step.want {
			t.Fatalf("the members have %s, want %s", images(env), step.want)
		}
		env.Child(kinds.StatefulSet.ID("db-0")).Health = pintle.HealthFailed
	}
}
