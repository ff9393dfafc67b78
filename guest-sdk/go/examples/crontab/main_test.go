package main

import (
	"errors"
	"strings"
	"testing"
	"time"

	"pintle.dev/pintle"
	"pintle.dev/pintle/kinds"
	"pintle.dev/pintle/pintletest"

	v1 "example.com/crontab/api/v1"
)

func cronTab(cronSpec string) *v1.CronTab {
	tab := &v1.CronTab{Spec: v1.CronTabSpec{CronSpec: cronSpec, Image: "busybox"}}
	tab.Name = "report"
	return tab
}

func TestAnIntervalCountsFromTheLastRun(t *testing.T) {
	live := kinds.CronJob.Object("report", pintle.Map{"status": pintle.Map{"lastScheduleTime": "2029-12-31T23:50:00Z"}})
	env := pintletest.Env{Plugin: plugin, Children: []pintletest.Observed{{Object: live}}}
	reply, err := env.Reconcile(cronTab("@every 1h"))
	if err != nil {
		t.Fatal(err)
	}
	if got := pintletest.Field[string](reply.Status, "/nextScheduleTime"); got != "2030-01-01T00:50:00Z" {
		t.Errorf("the next run is at %s", got)
	}
	if reply.RequeueAfter != 50*time.Minute {
		t.Errorf("it asks to be called again after %s", reply.RequeueAfter)
	}
}

func TestABadScheduleIsRefusedByItsField(t *testing.T) {
	env := pintletest.Env{Plugin: plugin}
	_, err := env.Admit(cronTab("* 24 * * *"), nil)
	var refusal *pintle.Error
	if !errors.As(err, &refusal) || !refusal.Terminal || !strings.Contains(err.Error(), "in the hour") {
		t.Errorf("got %v", err)
	}
}
