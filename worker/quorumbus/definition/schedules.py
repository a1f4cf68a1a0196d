"""Cron ticks in a time zone."""

from bisect import bisect_left
from datetime import UTC, datetime, tzinfo
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from quorumbus import times


def next_tick(cron: str, timezone: str | None, after: int) -> int | None:
    """The first tick strictly after `after`, or None if there is none in 50 years.

    A local time that occurs twice fires the first time, and a skipped one when the gap ends. cronsim
    does that only for some expressions, so it walks the wall clock and the zone is applied here.
    Raises ValueError for a malformed expression or an unknown zone.
    """
    zone = time_zone(timezone)
    try:
        for local in CronSim(cron.replace("?", "*"), _wall_clock(after, zone)):
            if (instant := _first_instant(local, zone)) > after:
                return instant
    except CronSimError as error:
        raise ValueError(f"`{cron}` is not a cron expression: {str(error).lower()}") from None
    return None


def time_zone(name: str | None) -> tzinfo:
    try:
        return ZoneInfo(name) if name else UTC
    except (KeyError, ValueError, OSError):
        raise ValueError(f"unknown time zone `{name}`") from None


def _first_instant(local: datetime, zone: tzinfo) -> int:
    """When the zone's clocks first show `local` or later."""
    first, second = (times.from_datetime(local.replace(tzinfo=zone, fold=fold)) for fold in (0, 1))
    if first <= second:
        return first
    # In a gap the two readings swap, and the moment at which the clocks jump lies between them.
    seconds = range(second, first + 1, 1000)
    return seconds[bisect_left(seconds, local, key=lambda instant: _wall_clock(instant, zone))]


def _wall_clock(instant: int, zone: tzinfo) -> datetime:
    return times.to_datetime(instant).astimezone(zone).replace(tzinfo=None, fold=0)
