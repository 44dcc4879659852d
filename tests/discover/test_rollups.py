"""Tables that sum up rows by a period, and columns that sum up a window of time."""

import pytest

from tests.discover.steps import audited, by_name, equal

RIDES = """
    select setseed(0.5);
    create table rides (
        id serial primary key, city text not null, mode text not null, at timestamptz not null,
        clock bigint, meters integer not null
    );
    insert into rides (city, mode, at, meters)
    select 'city ' || floor(random() * 6), (array['bike', 'tram'])[1 + floor(random() * 2)],
        timestamptz '2024-01-01 00:00Z' + random() * interval '{span}', 100 + random() * 9000
    from generate_series(1, 5000);
    update rides set clock = extract(epoch from at);
"""
UTC = "(at at time zone 'UTC')"
ROLLUPS = {
    "two labels and a day": ("city, mode,", f"{UTC}::date", "60 days"),
    "a day alone": ("", f"{UTC}::date", "400 days"),
    "a week": ("city,", f"date_trunc('week', {UTC})::date", "2 years"),
    "a month with a zone": ("city, mode,", "date_trunc('month', at, 'UTC')", "3 years"),
    "an hour": ("mode,", f"date_trunc('hour', {UTC})", "10 days"),
    "a day as a number": ("city,", f"to_char({UTC}, 'YYYYMMDD')::integer", "90 days"),
    "a month as a text": ("city, mode,", f"to_char({UTC}, 'YYYY-MM')", "3 years"),
    "a year": ("city, mode,", f"extract(year from {UTC})::integer", "20 years"),
    "an hour as a number": ("mode,", "clock - clock % 3600", "10 days"),
}


def rollup(labels, period, span):
    return f"""{RIDES.format(span=span)}
        create table ride_totals as
        select {labels} {period} as period, count(*) as ride_count, sum(meters) as meters
        from rides group by {labels} period;
        alter table ride_totals add primary key ({labels} period);
    """


@pytest.mark.parametrize("index", ["", "create index on rides ({} at)"], ids=["scan", "probe"])
@pytest.mark.parametrize("shape", ROLLUPS)
async def test_a_rollup_needs_no_parent(db, scanner, shape, index):
    labels, *_ = ROLLUPS[shape]
    await db.execute(f"{rollup(*ROLLUPS[shape])} {index.format(labels)}")
    status = await db.execute("update ride_totals set meters = meters + 1 where meters % 17 = 0")
    await db.execute("analyze")
    done = await scanner("discover", "--json", "-o", "found.toml")
    found = {name: claim["confidence"] for name, claim in by_name(done).items()}
    assert found == {"public.ride_totals.ride_count": "sure", "public.ride_totals.meters": "sure"}
    assert {line["kind"] for line in done.lines} == {"value"}
    assert await audited(db, scanner, "found.toml", done.lines) == int(status.split()[1]) > 0


@pytest.mark.parametrize("until", ["2024-01-05 13:00Z", "2024-02-10 13:00Z"])
async def test_periods_whose_rows_are_gone_keep_their_values(db, scanner, until):
    await db.execute(f"""{rollup(*ROLLUPS["two labels and a day"])}
        delete from rides where at < '{until}';
        update ride_totals set ride_count = 0 where (city, mode, period) = (
            select city, mode, period from ride_totals order by period desc, city, mode limit 1
        );
        analyze
    """)
    done = await scanner("discover", "--json", "-o", "found.toml")
    assert len(by_name(done)) == 2
    assert await audited(db, scanner, "found.toml", done.lines) == 1


RIDERS = """
    select setseed(0.5);
    create table riders (id integer primary key, {column} integer);
    insert into riders select generate_series(1, 150);
    create table rides (
        id serial primary key, rider_id integer not null references riders,
        at timestamptz not null, meters integer not null, cancelled boolean not null
    );
    insert into rides (rider_id, at, meters, cancelled)
    select 1 + floor(random() * 150), {end} - random() * interval '90 days', 100 + random() * 9000,
        random() < 0.2
    from generate_series(1, {rides});
    create index on rides (rider_id);
    update riders set {column} = ({formula}) + (id % {nth} = 0)::integer; analyze
"""
ITS = "from rides where rider_id = riders.id"
WINDOWS = {
    "rides_30d": (
        "current_date::timestamptz",
        f"select count(*) {ITS} and at >= current_date - 30",
    ),
    "recent_meters": (
        "current_date::timestamptz",
        f"select coalesce(sum(meters), 0) {ITS} and not cancelled and at >= current_date - 28",
    ),
    "rides_past_month": (
        "timestamptz '2024-07-01 00:00Z'",
        f"select count(*) {ITS} and at >= '2024-05-01 00:00Z' and at < '2024-06-01 00:00Z'",
    ),
}


def moves(formula):
    return "current_date" in formula or "now()" in formula


@pytest.mark.parametrize("nth", [1000, 25], ids=["clean", "drifted"])
@pytest.mark.parametrize("column", WINDOWS)
async def test_a_window_of_time_is_read_from_the_data(db, scanner, column, nth):
    end, formula = WINDOWS[column]
    await db.execute(RIDERS.format(column=column, end=end, formula=formula, nth=nth, rides=2000))
    ((name, claim),) = by_name(await scanner("discover", "--json")).items()
    assert (name, claim["confidence"]) == (f"public.riders.{column}", "possible")
    assert "window of time" in claim["doubts"][0] and await equal(db, claim, formula), claim
    assert moves(claim["formula"]) == moves(formula)


async def test_a_window_in_a_long_history_and_in_the_sessions_time_zone(db, scanner):
    name, (end, formula) = await db.fetchval("select current_database()"), WINDOWS["rides_30d"]
    for where in (f"alter database {name} set", "set"):
        await db.execute(f"{where} timezone = 'Asia/Tokyo'")
    await db.execute(
        RIDERS.format(column="rides_30d", end=end, formula=formula, nth=1000, rides=75000)
    )
    (claim,) = by_name(await scanner("discover", "--json")).values()
    assert moves(claim["formula"]) and await equal(db, claim, formula), claim


async def test_times_at_the_ends_of_their_range_stop_nothing(db, scanner):
    name = await db.fetchval("select current_database()")
    await db.execute(f"""{rollup(*ROLLUPS["a week"])}
        alter database {name} set timezone = 'America/New_York';
        insert into rides (city, mode, at, meters)
        select 'city 0', 'bike', at, 1
        from unnest('{{infinity, -infinity, 0001-01-01 BC, 10000-01-01 02:00Z}}'::timestamptz[]) at;
        create table cities (city text primary key, rides_7d integer, due_at timestamptz unique);
        insert into cities select city, count(*) / 9, min(at) from rides group by 1;
        create table ends (at timestamptz primary key, ride_count integer);
        insert into ends select at, id from rides where at > '9999-01-01' and isfinite(at);
        analyze
    """)
    done = await scanner("discover", "--json")
    assert "public.ride_totals.ride_count" in by_name(done) and "not examined" not in done.stderr


def part(pattern, name):
    return f"to_char({UTC}, '{pattern}')::smallint as {name}"


PARTS = {
    "a month": {"YYYY": "year", "MM": "month"},
    "a week": {"IYYY": "stat_year", "IW": "stat_week"},
    "a day": {"YYYY": "year", "MM": "month", "DD": "day"},
}


@pytest.mark.parametrize("index", ["", "create index on rides (city, at)"], ids=["scan", "probe"])
@pytest.mark.parametrize("shape", PARTS)
async def test_a_period_in_several_columns(db, scanner, shape, index):
    names = ", ".join(PARTS[shape].values())
    await db.execute(f"""{RIDES.format(span="500 days")}
        alter table rides drop clock;
        create table ride_totals as
        select city, {", ".join(part(*each) for each in PARTS[shape].items())}, sum(meters) meters
        from rides group by city, {names};
        alter table ride_totals add primary key (city, {names});
        {index}
    """)
    status = await db.execute("update ride_totals set meters = meters + 1 where meters % 17 = 0")
    await db.execute("analyze")
    done = await scanner("discover", "--json", "-o", "found.toml")
    assert [(line["column"], line["confidence"]) for line in done.lines] == [("meters", "sure")]
    assert await audited(db, scanner, "found.toml", done.lines) == int(status.split()[1]) > 0


@pytest.mark.parametrize(
    "index", ["", "create index on rides (city, clock)"], ids=["scan", "probe"]
)
@pytest.mark.parametrize("ticks", [1, 1000])
@pytest.mark.parametrize("shape", ["a week", "a month with a zone", "a day as a number"])
async def test_a_rollup_of_times_that_are_numbers(db, scanner, shape, ticks, index):
    await db.execute(f"""{rollup(*ROLLUPS[shape])}
        update rides set clock = floor(extract(epoch from at) * {ticks});
        alter table rides drop at;
        {index}
    """)
    status = await db.execute("update ride_totals set meters = meters + 1 where meters % 17 = 0")
    await db.execute("analyze")
    done = await scanner("discover", "--json", "-o", "found.toml")
    assert [line["confidence"] for line in done.lines] == ["sure", "sure"]
    assert await audited(db, scanner, "found.toml", done.lines) == int(status.split()[1]) > 0


LOCAL = {
    "a few rows differ": ("Europe/Berlin", "date_trunc('month', {})::date", "12 years"),
    "many differ": ("Europe/London", "{}::date", "300 days"),
    "nearly all differ": ("America/Los_Angeles", "{}::date", "30 days"),
}
KEPT_AS = {
    "with a zone": "alter table rides drop clock",
    "in UTC": "alter table rides drop clock, alter at type timestamp using at at time zone 'UTC'",
    "as a number": "alter table rides drop at; create index on rides (city, clock)",
}


@pytest.mark.parametrize("kept", KEPT_AS)
@pytest.mark.parametrize("shape", LOCAL)
async def test_a_rollup_in_another_time_zone_has_not_drifted(db, scanner, shape, kept):
    zone, period, span = LOCAL[shape]
    local = period.format(f"(at at time zone '{zone}')")
    await db.execute(f"{rollup('city,', local, span)} {KEPT_AS[kept]}; analyze")
    lines = (await scanner("discover", "--json")).lines
    assert [(line["confidence"], line["differed"]) for line in lines] == [("possible", 0)] * 2
    for line in lines:
        assert await equal(db, line, line["column"])


async def test_months_may_begin_in_each_rows_own_time_zone(db, scanner):
    zone = "(array['UTC', 'Asia/Tokyo', 'America/Denver'])[1 + right(city, 1)::integer % 3]"
    month = f"date_trunc('month', at at time zone {zone})::date"
    await db.execute(f"""{rollup("city,", month, "12 years")}
        alter table rides drop clock, add time_zone text;
        update rides set time_zone = {zone};
        analyze
    """)
    lines = (await scanner("discover", "--json")).lines
    totals = [line for line in lines if line["table"] == "public.ride_totals"]
    assert [line["confidence"] for line in totals] == ["possible"] * 2
