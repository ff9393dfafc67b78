"""Runs a command on a schedule: the twin of plugins/crontab."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

import schedules
from pintle import Child, Column, Context, Crd, Desired, Field, Invalid, Kind, Object, Operator
from pintle.kinds import CRON_JOB


@dataclass
class Spec:
    """A command that runs on a schedule."""

    cron_spec: Annotated[
        str,
        Field(
            'When to run, as a CronJob\'s schedule: five fields such as "*/5 * * * *", or a word such as "@daily".',
            min_length=1,
        ),
    ]
    image: Annotated[str, Field("The container image to run.", min_length=1)]
    command: Annotated[list[str] | None, Field("The command to run in place of the image's own.")]
    replicas: Annotated[
        int | None,
        Field(
            "How many Pods each run starts side by side. One if left out.", minimum=0, maximum=100_000, format="int32"
        ),
    ]
    time_zone: Annotated[
        str | None,
        Field('The schedule\'s time zone, such as "Europe/Oslo". If left out, that of the control plane, usually UTC.'),
    ]
    suspend: Annotated[bool, Field("Starts no new runs while true.")] = False


@dataclass
class Status:
    """When the command runs."""

    last_schedule_time: Annotated[datetime | None, Field("When the latest run was due.")]
    next_schedule_time: Annotated[
        datetime | None,
        Field("When the next run is due. Absent while suspended, or if the schedule never comes round."),
    ]


CronTab = Object[Spec, Status]


def reconcile(tab: CronTab, cx: Context) -> Desired:
    spec, name = tab.spec, tab.child_name(CRON_JOB)
    pod = {"restartPolicy": "OnFailure", "containers": [{"name": "main", "image": spec.image, "command": spec.command}]}
    cron_job = {
        "schedule": spec.cron_spec,
        "timeZone": spec.time_zone,
        "suspend": spec.suspend,
        "jobTemplate": {"spec": {"parallelism": spec.replicas, "template": {"spec": pod}}},
    }

    live, created = cx.child(CRON_JOB, name), tab.metadata.get("creationTimestamp")
    last = live.field(datetime, "status", "lastScheduleTime") if live else None
    since = last or (datetime.fromisoformat(created) if created else cx.now)
    schedule = schedule_of(spec)
    due = None if spec.suspend else schedule.next(cx.now, since)

    return Desired([Child(CRON_JOB, name, {"spec": cron_job})], status=Status(last, due), requeue_at=due)


def admit(tab: CronTab, _old: CronTab | None, _cx: Context) -> None:
    schedule_of(tab.spec)


def schedule_of(spec: Spec) -> schedules.Calendar | schedules.Every:
    zone = schedules.zone(spec.time_zone)
    if zone is None:
        raise Invalid.field("spec.timeZone", f'"{spec.time_zone}" is not a time zone such as Europe/Oslo or Etc/UTC')
    try:
        return schedules.parse(spec.cron_spec, zone)
    except ValueError as cause:
        raise Invalid.field("spec.cronSpec", f'"{spec.cron_spec}" is not a schedule: {cause}') from None


crd = Crd(
    Kind("stable.example.com/v1", "CronTab", "crontabs"),
    Spec,
    Status,
    short_names=["ct"],
    columns=[
        Column("Schedule", ".spec.cronSpec"),
        Column("Zone", ".spec.timeZone", wide=True),
        Column("Image", ".spec.image", wide=True),
        Column("Suspend", ".spec.suspend", "boolean"),
        Column("Last", ".status.lastScheduleTime", "date"),
        Column("Next", ".status.nextScheduleTime"),
    ],
)

operator = Operator(
    "crontab", "0.1.0", crd, reconcile, description="Runs a command on a schedule.", children=[CRON_JOB], admit=admit
)
