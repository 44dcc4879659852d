"""`time_zone`, and the warning of `doctor` where none is named."""

import re

import pytest

pytestmark = pytest.mark.installed

# The application works in UTC, where this visit is on the 2nd. In New York it is on the 1st.
VISITS = """
do $$ begin
    execute format('alter database %I set timezone = %L', current_database(), 'America/New_York');
end $$;
set timezone = 'America/New_York';
create table visits (id integer primary key, at timestamptz, day date, local timestamp, said text);
insert into visits values (1, '2030-01-02 01:00+00', '2030-01-02');
create view dated as select id, at, at::date as day from visits;
create table seen (what text, zone text default current_setting('TimeZone'));
"""
DAY = {"table": "visits", "columns": {"day": "at::date"}}
ZONE = {"table": "visits", "name": "zone", "columns": {"said": "current_setting('TimeZone')"}}
CHECK = "select id as owner, current_setting('TimeZone') as detail from page"


@pytest.mark.parametrize(
    ("entry", "profile"),
    [
        ({"time_zone": "utc"}, {}),
        ({}, {"time_zone": "UTC"}),
        ({"time_zone": "UTC"}, {"time_zone": "US/Hawaii"}),
    ],
)
async def test_rows_that_are_right_in_the_applications_zone_are_left_alone(shop, entry, profile):
    await shop.open(VISITS, DAY)
    assert len(await shop.findings()) == 1
    assert "depends on the time zone" in (await shop("doctor", code=1)).stdout

    shop.declare(DAY | entry, **profile)
    await shop("doctor")
    await shop.db.execute("insert into visits values (2, '2030-01-02 01:00+00', '2000-01-01')")
    assert [finding["owner"] for finding in await shop.findings()] == ["2"]
    await shop("sweep")
    assert await shop.db.column("select day::text from visits") == ["2030-01-02"] * 2
    assert len(await shop.history()) == 1


@pytest.mark.parametrize("profile_zone", [None, "Europe/Paris"])
async def test_a_sources_zone_reaches_neither_the_repair_nor_another_source(shop, profile_zone):
    keys = {"time_zone": profile_zone} if profile_zone else {}
    await shop.open(
        VISITS,
        DAY | {"time_zone": "Pacific/Honolulu", "action": "request"},
        ZONE,
        owners={"table": "visits"},
        sources=[{"name": "own", "table": "visits", "check": CHECK, "time_zone": "asia/tokyo"}],
        repair={
            "sql": "insert into seen select metadata ->> 'detail' from request",
            "verify_within": "off",
        },
        **keys,
    )
    await shop("sweep")
    outer = profile_zone or "America/New_York"
    assert await shop.db.column("select zone from seen") == [outer, outer]
    assert "Asia/Tokyo" in await shop.db.column("select what from seen")
    assert await shop.db.column("select said from visits") == [outer]


async def test_triggers_see_the_entrys_zone_in_a_write_and_in_its_undo(shop):
    trigger = """
    create function note() returns trigger language plpgsql
        as 'begin insert into seen default values; return null; end';
    create trigger note after update on visits for each row execute function note()
    """
    await shop.open(VISITS + trigger, ZONE | {"time_zone": "Asia/Tokyo"})
    await shop("sweep")
    await shop("undo", "--source", "zone", "--since", "1h")
    assert await shop.db.column("select zone from seen") == ["Asia/Tokyo"] * 2


async def test_the_printed_select_has_each_sources_zone_and_leaves_the_sessions(shop):
    late = "select count(*) || e'<&\\x01$sql$' from visits where at > '2030-01-02 00:30'"
    await shop.open(
        VISITS,
        DAY | {"time_zone": "UTC"},
        ZONE | {"name": "literal", "columns": {"said": late}, "time_zone": "UTC"},
        ZONE | {"name": "tokyo", "time_zone": "Asia/Tokyo"},
        ZONE,
    )
    expected = {f["source"]: f["expected"]["said"] for f in await shop.findings()}
    assert expected == {
        "literal": "1<&\x01$sql$",
        "tokyo": "Asia/Tokyo",
        "zone": "America/New_York",
    }
    select = f"select source, detail #>> '{{expected,said}}' from ({(await shop('sql')).stdout}) f"
    async with shop.db.transaction():
        await shop.db.execute("set local timezone = 'America/New_York'")
        assert dict(await shop.rows(select)) == expected
        assert await shop.db.fetchval("show timezone") == "America/New_York"
        await shop.db.execute("update visits set day = null")
        assert "visits" in dict(await shop.rows(select))


async def test_a_wrong_zone_of_a_profile_is_refused_once(shop):
    shop.declare(DAY, ZONE, time_zone="New York")
    assert (await shop("audit", code=2)).stderr.count("did you mean America/New_York?") == 1


DEPENDING = [
    "at::date",
    "at::timestamp",
    "at::text",
    "'at ' || at",
    "date_trunc('day', at) = at",
    "extract(hour from at)",
    "to_char(at, 'YYYY')",
    "current_date",
    "day < at",
    "local < now()",
    "at > '2030-01-01'",
    "day::timestamptz = at",
    "select max(at)::date from visits v where v.id = visits.id",
    "select day from dated where id = visits.id",
]
INDEPENDENT = [
    "(at at time zone 'UTC')::date",
    "date_trunc('day', at, 'UTC') = at",
    "local at time zone 'Europe/Paris' = at",
    "at < now() - interval '30 days'",
    "at > '2030-01-01 00:00+00'",
    "extract(epoch from at)",
    "extract(hour from local)",
    "to_char(day, 'YYYY')",
    "date_trunc('month', day)::date",
    "select at > now() from dated where id = visits.id",
]


async def test_doctor_warns_of_just_the_formulas_that_depend_on_the_zone(shop):
    await shop.db.execute(VISITS)
    entries = {f: {"columns": {"said": f"({f})::text"}} for f in DEPENDING + INDEPENDENT}
    entries["assigned to a timestamp"] = {"columns": {"local": "at"}}
    entries["assigned to a timestamptz"] = {"columns": {"at": "at + interval '1h'"}}
    entries["a query"] = {"query": "select id, day from dated"}
    shop.declare(
        *({"table": "visits", "name": f"e{n}", **e} for n, e in enumerate(entries.values()))
    )
    said = (await shop("doctor", code=1)).stdout
    warned = [
        list(entries)[int(n)] for n in re.findall(r"derived.e(\d+): its result depends", said)
    ]
    assert warned == [*DEPENDING, "assigned to a timestamp", "a query"]
    assert "error" not in said
    assert "It runs in America/New_York" in said


async def test_a_hold_is_read_in_the_profiles_zone(shop):
    hold = {"name": "tokyo", "sql": "select current_setting('TimeZone') = 'Asia/Tokyo'"}
    await shop.open(VISITS, DAY, holds=[hold], time_zone="Asia/Tokyo")
    held = [each["hold"] for each in (await shop.status())["holds"] if each["held"]]
    assert held == ["tokyo"]
