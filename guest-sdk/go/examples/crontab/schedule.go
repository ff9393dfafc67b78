package main

import (
	"errors"
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // A call has no files.

	"github.com/robfig/cron/v3"
	"pintle.dev/pintle"

	v1 "example.com/crontab/api/v1"
)

// schedule is read by the library with which Kubernetes reads a CronJob's.
type schedule struct {
	cron    cron.Schedule
	zone    *time.Location
	created time.Time
}

func scheduleOf(tab *v1.CronTab) (schedule, error) {
	s := schedule{zone: time.UTC, created: tab.CreationTimestamp.Time}
	var err error
	if name := tab.Spec.TimeZone; name != nil {
		if s.zone, err = time.LoadLocation(*name); err != nil || *name == "" || *name == "Local" {
			return s, pintle.InvalidField("spec.timeZone", "%q is not a time zone such as Europe/Oslo or Etc/UTC", *name)
		}
	}
	if s.cron, err = parse(tab.Spec.CronSpec); err != nil {
		return s, pintle.InvalidField("spec.cronSpec", "%q is not a schedule: %w", tab.Spec.CronSpec, err)
	}
	return s, nil
}

func parse(text string) (cron.Schedule, error) {
	if strings.Contains(text, "TZ") {
		return nil, errors.New("give the time zone in spec.timeZone, not with TZ or CRON_TZ")
	}
	parsed, err := cron.ParseStandard(text)
	names := []string{"minute", "hour", "day of the month", "month", "day of the week"}
	if fields := strings.Fields(text); err != nil && len(fields) == len(names) {
		// The library does not say which field is wrong.
		for i, only := range []cron.ParseOption{cron.Minute, cron.Hour, cron.Dom, cron.Month, cron.Dow} {
			if _, err := cron.NewParser(only).Parse(fields[i]); err != nil {
				return nil, fmt.Errorf("in the %s, %w", names[i], err)
			}
		}
	}
	return parsed, err
}

// next returns the first run after now, or the zero time if the schedule never comes round.
func (s schedule) next(now, last time.Time) time.Time {
	every, isInterval := s.cron.(cron.ConstantDelaySchedule)
	if !isInterval {
		return s.cron.Next(now.In(s.zone))
	}
	// An interval counts from the last run, or before the first from the CronTab's creation.
	since := now
	if !last.IsZero() {
		since = last
	} else if !s.created.IsZero() {
		since = s.created
	}
	return since.Add(max(now.Sub(since), 0).Truncate(every.Delay)).Add(every.Delay)
}
