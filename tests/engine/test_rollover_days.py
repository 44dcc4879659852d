"""Zones, catching up and `where`, on the scanner's due table and on an application's."""

from datetime import datetime, timedelta

import pytest

from scanner.errors import ProfileError
from scanner.observe.reading import read_status
from scanner.runner.holds import Holds
from scanner.store.page import Status
from tests.support.forum import ROLLOVER
from tests.support.lanes import rollover_page
from tests.support.timeouts import TIME_OUT, cancels_are_timeouts

pytestmark = pytest.mark.installed

at = datetime.fromisoformat
NOW = at("2030-03-10T12:00Z")
DAY = timedelta(days=1)
SLEEP = f"coalesce(case when {{}} = 1 then {TIME_OUT}::text end, '')"
ZONES = "select id as owner, zone as timezone from members join request on owner = id"


@pytest.fixture(params=["own", "application"])
def start(request, forum, db):
    async def start(zones, now=NOW, **keys):
        await db.execute("alter table members add zone text")
        await db.executemany("insert into members (id, zone) values ($1, $2)", zones.items())
        await db.execute("insert into due select id, $1 from members", now)
        return await forum.engine(rollover=keys | ({} if request.param == "own" else ROLLOVER))

    return start


async def drain(engine, now):
    """Run pages until there is nothing to do, and give the errors by owner."""
    errors = {}
    for _ in range(50):
        page = await rollover_page(engine.database, engine.binding, 500, now)
        assert page.error is None
        errors |= {int(d.request.owner): d.error for d in page.deliveries if d.error}
        if page.status is Status.IDLE:
            return errors
    raise AssertionError("never idle")


async def asked(db, owner=1):
    return await db.column(
        "select right(request_key, 5) from jobs where member_id = $1 order by id", owner
    )


@pytest.mark.parametrize(
    ("zone", "midnight", "days"),
    [
        ("america/sao_paulo", "2017-10-15T03:00Z", ["10-14", "10-15"]),
        ("America/Havana", "2021-11-07T04:00Z", ["11-06", "11-07"]),
        ("America/St_Johns", "2010-11-07T02:30Z", ["11-06", "11-07"]),
        ("Pacific/Apia", "2011-12-30T10:00Z", ["12-29", "12-31"]),
        ("Asia/Kathmandu", "2021-05-31T18:15Z", ["05-31", "06-01"]),
    ],
)
async def test_each_day_is_asked_for_once_as_it_begins(start, db, zone, midnight, days):
    midnight = at(midnight)
    engine = await start({1: None}, midnight - DAY / 4, timezone=zone, catch_up="each")
    for minutes in (-360, -1, 0, 30, 60, 120):
        await drain(engine, midnight + timedelta(minutes=minutes))
        await db.execute("delete from scanner.requests")
        assert await asked(db) == days[: 1 + (minutes >= 0)]


async def test_a_bad_zone_or_a_hook_error_fails_that_owner_alone(start, db):
    sql = ZONES + " where case id when 4 then 1 / (id - 4) = 0 else id <> 5 end"
    zones = {1: "pacific/auckland", 2: None, 3: "Asia/Tokio", 4: "UTC", 5: "Pacific/Auckland"}
    engine = await start(zones, timezone_sql=sql, catch_up="each")
    errors = await drain(engine, NOW)
    assert set(errors) == {3, 4}
    assert "Asia/Tokyo?" in errors[3] and "timezone_sql: division by zero" in errors[4]
    assert [await asked(db, n) for n in zones] == [["03-11"], ["03-10"], [], [], ["03-10"]]
    await db.execute("update members set zone = 'UTC' where id = 3")
    await drain(engine, NOW + DAY)
    assert await asked(db, 3) == ["03-10", "03-11"]


@pytest.mark.parametrize(
    "section",
    [
        {"timezone_sql": f"select owner, 'UTC' || {SLEEP.format('owner')} timezone from request"},
        {"where": f"{SLEEP.format('id')} = ''"},
    ],
)
async def test_a_slow_owner_ends_up_alone(forum, section, monkeypatch):
    cancels_are_timeouts(monkeypatch)
    await forum.add_members([1, 2, 3])
    engine = await forum.engine(rollover=section)
    for hours in range(6):
        await drain(engine, NOW + timedelta(hours=hours))
        if await forum.jobs() == [2, 3]:
            break
    assert await forum.jobs() == [2, 3]
    failing = "select owner_id from scanner.rollovers where last_error is not null"
    assert await forum.db.column(failing) == ["1"]


@pytest.mark.parametrize(
    ("catch_up", "days"), [("latest", ["03-13"]), ("each", ["03-10", "03-11", "03-12", "03-13"])]
)
async def test_failures_lose_no_day(start, forum, db, catch_up, days):
    engine = await start({1: None}, catch_up=catch_up)
    await forum.fault([1])
    for late in range(3):
        assert set(await drain(engine, NOW + late * DAY)) == {1}
    await db.execute("delete from faults")
    await drain(engine, NOW + 3 * DAY)
    assert await asked(db) == days


@pytest.mark.parametrize(
    ("zones", "days"),
    [
        (("Pacific/Kiritimati", "Pacific/Pago_Pago"), ["03-11", "03-12", "03-13"]),
        (("Pacific/Pago_Pago", "Pacific/Kiritimati"), [f"03-{n}" for n in range(10, 15)]),
    ],
)
async def test_a_move_neither_repeats_nor_loses_a_day(start, db, zones, days):
    engine = await start({1: zones[0]}, timezone_sql=ZONES, catch_up="each")
    for quarter in range(13):
        await drain(engine, NOW + quarter * DAY / 4)
        await db.execute("update members set zone = $1", zones[1])
        await db.execute("delete from scanner.requests")
    assert await asked(db) == days


async def test_where_chooses_owners_and_its_error_fails_one_alone(start, forum):
    engine = await start(dict.fromkeys([0, 1, 2, 9]), where="4 / members.id > 1")
    assert set(await drain(engine, NOW)) == {0}
    assert await forum.jobs() == [1, 2]


async def test_status_counts_the_due_rows(start):
    long_ago = at("2020-01-01T12:00Z")
    engine = await start({1: None, 2: None}, long_ago)
    await drain(engine, long_ago)
    (profile,) = (
        await read_status(engine.database, [engine.binding], Holds(engine.database))
    ).profiles
    assert (profile.problems, profile.rollover.due) == ([], 2)


@pytest.mark.parametrize(
    ("due", "days"),
    [("-infinity", 1), ("epoch", 1), ("4000-01-01 BC", 1), ("2030-03-07 12:00Z", 4)],
)
async def test_an_absurd_due_time_does_not_flood(forum, db, due, days):
    await forum.add_members([1])
    await db.execute(f"insert into due values (1, '{due}')")
    engine = await forum.engine(rollover={"table": "due", "due": "next_at", "catch_up": "each"})
    await drain(engine, NOW)
    assert len(await asked(db)) == days


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ({"timezone": "Europe/Berln"}, "did you mean Europe/Berlin"),
        ({"catch_up": "all"}, "'latest' or 'each'"),
        ({"success": "done_at"}, "add `table`"),
        ({"table": "due"}, "no column next_refresh_at.*`due`"),
        (ROLLOVER | {"attempts": "last_error"}, "must be integer"),
    ],
)
async def test_a_bad_section_is_refused(forum, section, message):
    with pytest.raises(ProfileError, match=message):
        await forum.engine(rollover=section)
