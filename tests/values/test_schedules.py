from datetime import UTC, datetime, timedelta

import pytest

from switchyard.values.schedules import Schedule, validate_timezone


def parse_utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def list_ticks(schedule, start, end):
    tick_times = []
    while (start := schedule.get_next_tick(start)) < end:
        tick_times.append(start)
    return tick_times


def test_next_tick_is_exclusive_and_latest_tick_is_inclusive():
    schedule, tick = Schedule("30 9 * * MON-FRI", "Asia/Kolkata"), parse_utc("2027-01-08T04:00")
    epsilon = timedelta(microseconds=1)
    assert (
        schedule.get_next_tick(tick - epsilon)
        == schedule.get_latest_tick(tick)
        == schedule.get_latest_tick(tick + epsilon)
        == tick
    )
    assert (schedule.get_next_tick(tick), schedule.get_latest_tick(tick - epsilon)) == (
        parse_utc("2027-01-11T04:00"),
        parse_utc("2027-01-07T04:00"),
    )


def test_six_fields_put_seconds_first():
    assert Schedule("*/15 * * * * *", "UTC").get_next_tick(parse_utc("2027-01-01T00:00:15")) == parse_utc(
        "2027-01-01T00:00:30"
    )


def test_leap_day_tick_is_found():
    schedule = Schedule("0 0 29 2 *", "UTC")
    assert (
        schedule.get_latest_tick(parse_utc("2027-01-01")),
        schedule.get_next_tick(parse_utc("2027-01-01")),
    ) == (
        parse_utc("2024-02-29"),
        parse_utc("2028-02-29"),
    )


@pytest.mark.parametrize(
    ("line", "day", "expected"),
    [
        ("30 2 * * *", "2027-03-28", ["01:00"]),
        ("0 30 2 * * *", "2027-03-28", ["01:00"]),
        ("0,30 2,3 * * *", "2027-03-28", ["01:00", "01:30"]),
        ("30 * * * *", "2027-03-28", ["00:30", "01:30", "02:30"]),
        ("30 2 * * *", "2027-10-31", ["00:30"]),
        ("0 30 2 * * *", "2027-10-31", ["00:30"]),
        ("*/30 2 * * *", "2027-10-31", ["00:00", "00:30"]),
        ("30 * * * *", "2027-10-31", ["00:30", "01:30", "02:30"]),
    ],
)
def test_each_tick_fires_once_across_dst_transition(line, day, expected):
    tick_times = list_ticks(
        Schedule(line, "Europe/Berlin"), parse_utc(day) - timedelta(seconds=1), parse_utc(f"{day}T03:00")
    )
    assert [f"{tick:%H:%M}" for tick in tick_times] == expected


@pytest.mark.parametrize("line", ["*/20 * * * *", "10 45 * * * SAT", "15,45 0-2,23 * * *", "0 10 2 * * *"])
@pytest.mark.parametrize(
    ("zone", "change"),
    [
        ("Europe/Berlin", "2027-03-28T01:00"),
        ("Europe/Berlin", "2027-10-31T01:00"),
        ("Australia/Lord_Howe", "2026-04-04T15:00"),  # By half an hour.
        ("Australia/Lord_Howe", "2026-10-03T15:30"),
        ("America/Santiago", "2025-04-06T03:00"),  # At midnight.
        ("America/Santiago", "2025-09-07T04:00"),
    ],
)
def test_ticks_are_consistent_around_dst_transition(line, zone, change):
    schedule, change = Schedule(line, zone), parse_utc(change)
    tick_times = list_ticks(schedule, change - timedelta(days=8), change + timedelta(days=8))
    for minutes in range(-150, 150, 5):
        timestamp = change + timedelta(minutes=minutes)
        assert schedule.get_next_tick(timestamp) == min(tick for tick in tick_times if tick > timestamp)
        assert schedule.get_latest_tick(timestamp) == max(tick for tick in tick_times if tick <= timestamp)


@pytest.mark.parametrize("line", ["", "* * * *", "60 * * * *", "*/0 * * * *", "0 0 30 2 *", "0 0 */20 * 1#2"])
def test_invalid_or_never_firing_expression_is_rejected(line):
    with pytest.raises(ValueError, match="cron expression"):
        Schedule(line, "UTC")


@pytest.mark.parametrize("name", ["", "Europe", "europe/berlin", "../UTC", "localtime", "\0"])
def test_invalid_timezone_is_rejected(name):
    with pytest.raises(ValueError, match="not a time zone"):
        validate_timezone(name)
