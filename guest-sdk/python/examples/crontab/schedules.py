"""Schedules, read as Kubernetes reads a CronJob's, oddities included."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from importlib.resources import files
from io import BytesIO
from typing import NamedTuple
from zoneinfo import ZoneInfo

# A call has no files, so the zones are read now, while the component is built.
_TZDATA = files("tzdata")
_ZONES = {name: _TZDATA.joinpath(f"zoneinfo/{name}").read_bytes() for name in (_TZDATA / "zones").read_text().split()}

# Kubernetes gives up on a schedule that does not come round in this many years.
_HORIZON_YEARS = 5
# Go's numbers and durations are signed and have 64 bits.
_LIMIT = 2**63
_SECOND = 10**9
_UNITS = {"ns": 1, "us": 10**3, "\u00b5s": 10**3, "\u03bcs": 10**3, "ms": 10**6}
_UNITS |= {"s": _SECOND, "m": 60 * _SECOND, "h": 3600 * _SECOND}
_TERM = re.compile(r"(?=\.?[0-9])([0-9]*)(?:\.([0-9]*))?([^.0-9]+)")
_NUMBER = re.compile(r"\+?0*([0-9]{1,19})")
_WORDS = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}


class Allowed(NamedTuple):
    values: set[int]
    # Whether it was written with a bare star, which decides how the two day fields combine.
    star: bool


class _Field(NamedTuple):
    name: str
    first: int
    last: int
    words: str = ""

    def parse(self, text: str) -> Allowed:
        try:
            ranges = [self._range(part) for part in text.split(",") if part]
        except ValueError as cause:
            raise ValueError(f"in the {self.name}, {cause}") from None
        return Allowed({value for it in ranges for value in it.values}, any(it.star for it in ranges))

    def _range(self, text: str) -> Allowed:
        span, stepped, step_text = text.partition("/")
        step = _number(step_text) if stepped else 1
        if not step:
            raise ValueError(f'the step "{step_text}" is not a number above 0')
        start, ranged, end = span.partition("-")
        # Kubernetes ignores whatever follows a star and a dash.
        if start in ("*", "?"):
            return Allowed(set(range(self.first, self.last + 1, step)), step == 1)
        low = self._value(start)
        high = self._value(end) if ranged else self.last if stepped else low
        if low > high:
            raise ValueError(f'the range "{span}" runs backwards')
        return Allowed(set(range(low, high + 1, step)), False)

    def _value(self, text: str) -> int:
        # Go lowers the dotted capital I to a plain i.
        words, word = self.words.split(), text.replace("\u0130", "i").lower()
        value = self.first + words.index(word) if word in words else _number(text)
        if value is None or not self.first <= value <= self.last:
            raise ValueError(f'"{text}" is not from {self.first} to {self.last}')
        return value


_FIELDS = (
    _Field("minute", 0, 59),
    _Field("hour", 0, 23),
    _Field("day of the month", 1, 31),
    _Field("month", 1, 12, "jan feb mar apr may jun jul aug sep oct nov dec"),
    _Field("day of the week", 0, 6, "sun mon tue wed thu fri sat"),
)


def _number(text: str) -> int | None:
    found = _NUMBER.fullmatch(text)
    return int(found[1]) if found and int(found[1]) < _LIMIT else None


@dataclass
class Calendar:
    zone: tzinfo
    minutes: Allowed
    hours: Allowed
    days: Allowed
    months: Allowed
    weekdays: Allowed

    def next(self, now: datetime, _since: datetime) -> datetime | None:
        """The first instant after `now` at which the zone's clocks show a time that matches."""
        time = now.replace(second=0, microsecond=0) + timedelta(minutes=1)
        last_year = time.astimezone(self.zone).year + _HORIZON_YEARS
        while (clock := time.astimezone(self.zone)).year <= last_year:
            wait = self._minutes_to_skip(clock)
            if wait == 0:
                return time
            # The clocks may be changed on the way, so such a moment is approached in ever smaller steps.
            while wait > 1 and (time + timedelta(minutes=wait)).astimezone(self.zone).utcoffset() != clock.utcoffset():
                wait //= 2
            time += timedelta(minutes=wait)
        return None

    def _minutes_to_skip(self, clock: datetime) -> int:
        day, weekday = clock.day in self.days.values, clock.isoweekday() % 7 in self.weekdays.values
        runs_today = (day and weekday) if self.days.star or self.weekdays.star else (day or weekday)
        if not runs_today or clock.month not in self.months.values:
            return (24 - clock.hour) * 60 - clock.minute
        later = [minute for minute in self.minutes.values if minute >= clock.minute and clock.hour in self.hours.values]
        return min(later, default=60) - clock.minute


@dataclass
class Every:
    interval: timedelta

    def next(self, now: datetime, since: datetime) -> datetime:
        """Counted from the last run, or before the first from the CronTab's creation."""
        return since + (max(now - since, timedelta()) // self.interval + 1) * self.interval


def zone(name: str | None) -> tzinfo | None:
    if name is None:
        return UTC
    return ZoneInfo.from_file(BytesIO(_ZONES[name])) if name in _ZONES else None


def parse(text: str, zone: tzinfo) -> Calendar | Every:
    """Raises ValueError with the cause."""
    if "TZ" in text:
        raise ValueError("give the time zone in spec.timeZone, not with TZ or CRON_TZ")
    if text.startswith("@every "):
        return Every(timedelta(seconds=_seconds(text.removeprefix("@every "))))
    if text.startswith("@") and text not in _WORDS:
        raise ValueError("the words are @hourly, @daily, @weekly, @monthly, @yearly and @every")
    fields = _WORDS.get(text, text).split()
    if len(fields) != len(_FIELDS):
        raise ValueError(f"it needs 5 fields (minute, hour, day, month, weekday) and has {len(fields)}")
    return Calendar(zone, *(field.parse(part) for field, part in zip(_FIELDS, fields, strict=True)))


def _seconds(text: str) -> int:
    """The whole seconds in a duration as Go spells it. Anything under one, even below zero, counts as one."""
    negative, rest = text.startswith("-"), text[1:] if text[:1] in ("+", "-") else text
    terms = _TERM.findall(rest)
    if rest == "0" or (terms and not _TERM.sub("", rest) and all(unit in _UNITS for _, _, unit in terms)):
        nanos = sum(int(whole + part) * _UNITS[unit] // 10 ** len(part) for whole, part, unit in terms)
        if nanos < _LIMIT + negative:
            return 1 if negative else max(1, int(nanos // _SECOND))
    raise ValueError("@every takes a duration such as 90s or 1h30m")
