"""When days begin, on the dates where the clocks make that hard."""

from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from scanner.days import day_at, find_zone, first_real_day, start_of, unknown_zone


@pytest.mark.parametrize(
    ("zone", "day", "start"),
    [
        ("America/Sao_Paulo", "2017-10-15", "2017-10-15T03:00Z"),  # midnight is skipped
        ("America/Santiago", "2022-09-11", "2022-09-11T04:00Z"),
        ("Asia/Beirut", "2021-03-28", "2021-03-27T22:00Z"),
        ("America/Toronto", "1919-03-31", "1919-03-31T04:30Z"),  # from 23:30 to 00:30
        ("America/Havana", "2021-11-07", "2021-11-07T04:00Z"),  # midnight comes twice
        ("Atlantic/Azores", "2021-10-31", "2021-10-31T00:00Z"),
        ("America/St_Johns", "2010-11-07", "2010-11-07T02:30Z"),  # from 00:01 back to 23:01
        ("America/Sao_Paulo", "2018-02-18", "2018-02-18T03:00Z"),  # from 24:00 back to 23:00
        ("Pacific/Apia", "2011-12-31", "2011-12-30T10:00Z"),
        ("Asia/Kathmandu", "2021-06-01", "2021-05-31T18:15Z"),
        ("Australia/Lord_Howe", "2021-10-03", "2021-10-02T13:30Z"),
        ("Australia/Lord_Howe", "2021-10-04", "2021-10-03T13:00Z"),
    ],
)
def test_a_day_begins_once_and_stays_begun(zone, day, start):
    zone, day, start = ZoneInfo(zone), date.fromisoformat(day), datetime.fromisoformat(start)
    assert start_of(day, zone) == start
    assert day_at(start - timedelta(microseconds=1), zone) < day
    assert {day_at(start + timedelta(minutes=n), zone) for n in range(0, 1200, 10)} == {day}


def test_a_day_that_was_skipped_whole_is_not_real():
    assert first_real_day(date(2011, 12, 30), ZoneInfo("Pacific/Apia")) == date(2011, 12, 31)


def test_names_are_read_in_any_letter_case():
    assert find_zone("america/NEW_york").key == "America/New_York"


@pytest.mark.parametrize(
    ("name", "hint"),
    [
        ("Europe/Berln", "Europe/Berlin"),
        ("new york", "America/New_York"),
        *((name, "use a name like") for name in ["GMT+2", "", "../../zone.tab", "localtime"]),
    ],
)
def test_a_bad_name_gets_a_hint(name, hint):
    assert find_zone(name) is None
    assert hint in unknown_zone(name)
