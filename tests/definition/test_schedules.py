import pytest
from quorumbus.definition.schedules import next_tick
from quorumbus.times import format_instant, parse_instant

NEW_YORK = (
    "America/New_York"  # in 2027 it skips 02:00-03:00 on 14 March, and repeats 01:00-02:00 on 7 November
)


@pytest.mark.parametrize(
    ("cron", "zone", "after", "ticks"),
    [
        ("0 17 * * MON-FRI", None, "01-08T17:00:00", ["01-11T17:00:00"]),
        ("0 17 * * mon-fri", None, "01-08T16:59:59.999", ["01-08T17:00:00"]),
        ("*/20 0 17 ? * MON", None, "01-04T17:00:20.500", ["01-04T17:00:40", "01-11T17:00:00"]),
        ("0 0 9 L * ?", None, "02-01T00:00:00", ["02-28T09:00:00"]),
        ("0 17 * * MON-FRI", NEW_YORK, "03-12T00:00:00", ["03-12T22:00:00", "03-15T21:00:00"]),
        ("30 2 * * *", NEW_YORK, "03-14T00:00:00", ["03-14T07:00:00", "03-15T06:30:00"]),
        ("15 30 2 * * ?", NEW_YORK, "03-14T00:00:00", ["03-14T07:00:00", "03-15T06:30:15"]),
        ("*/30 * * * *", NEW_YORK, "03-14T06:30:00", ["03-14T07:00:00", "03-14T07:30:00"]),
        ("30 1 * * *", NEW_YORK, "11-07T00:00:00", ["11-07T05:30:00", "11-08T06:30:00"]),
        ("0 30 1 * * *", NEW_YORK, "11-07T06:10:00", ["11-08T06:30:00"]),
        ("*/30 * * * *", NEW_YORK, "11-07T05:00:00", ["11-07T05:30:00", "11-07T07:00:00"]),
        ("15 2 * * *", "Australia/Lord_Howe", "10-02T00:00:00", ["10-02T15:30:00", "10-03T15:15:00"]),
    ],
)
def test_ticks_in_utc(cron, zone, after, ticks):
    instant = parse_instant(f"2027-{after}Z")
    for tick in ticks:
        instant = next_tick(cron, zone, instant)
        assert format_instant(instant) == f"2027-{tick}.000Z"


@pytest.mark.parametrize("zone", ["Mars/Olympus", "../zone", "America"])
def test_an_unknown_zone_is_named(zone):
    with pytest.raises(ValueError, match="unknown time zone"):
        next_tick("* * * * *", zone, 0)
