// Runs a command on a schedule: the twin of plugins/crontab.
package main

import (
	"pintle.dev/pintle"
	"pintle.dev/pintle/kinds"

	v1 "example.com/crontab/api/v1"
)

var cronTabs = pintle.Register[v1.CronTab](pintle.Kind{
	APIVersion: "stable.example.com/v1",
	Kind:       "CronTab",
	Plural:     "crontabs",
})

var plugin = pintle.Plugin{
	Name:        "crontab",
	Version:     "0.1.0",
	Description: "Runs a command on a schedule.",
	Controllers: []pintle.AnyController{pintle.Controller[v1.CronTab]{
		Kind:      cronTabs,
		Children:  []pintle.Kind{kinds.CronJob},
		Reconcile: reconcile,
		Admit:     admit,
	}},
}

func main() {
	pintle.Serve(plugin)
}

func reconcile(ctx *pintle.Context, tab *v1.CronTab) (pintle.Desired, error) {
	spec, name := tab.Spec, pintle.SafeName(kinds.CronJob, tab.Name, "")
	cronJob := kinds.CronJob.Object(name, pintle.Map{"spec": pintle.Map{
		"schedule": spec.CronSpec,
		"timeZone": spec.TimeZone,
		"suspend":  spec.Suspend,
		"jobTemplate": pintle.Map{"spec": pintle.Map{
			"parallelism": spec.Replicas,
			"template": pintle.Map{"spec": pintle.Map{
				"restartPolicy": "OnFailure",
				"containers":    []pintle.Map{{"name": "main", "image": spec.Image, "command": spec.Command}},
			}},
		}},
	}})

	schedule, err := scheduleOf(tab)
	if err != nil {
		return pintle.Desired{}, err
	}
	var status v1.CronTabStatus
	err = ctx.Child(kinds.CronJob.ID(name)).Field("/status/lastScheduleTime", &status.LastScheduleTime)
	if !spec.Suspend {
		status.NextScheduleTime.Time = schedule.next(ctx.Now(), status.LastScheduleTime.Time)
	}
	return pintle.Desired{Children: pintle.Children(cronJob), Status: status, RequeueAt: status.NextScheduleTime.Time}, err
}

func admit(_ *pintle.Context, tab, _ *v1.CronTab) (warnings []string, err error) {
	_, err = scheduleOf(tab)
	return nil, err
}
