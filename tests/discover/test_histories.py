"""Values that follow from the steps of a job: their order, their states, and their measures."""

import pytest

from tests.discover.steps import audited_when_taken_up, by_name, equal, only_claim

JOBS = """
    select setseed(0.4);
    create table jobs (
        id integer primary key, began_at timestamptz not null, budget numeric(8, 2) not null,
        limit_minutes integer not null, took interval not null, idle interval not null,
        metres integer not null, passes integer not null, misses integer not null, {column} {kind}
    );
    insert into jobs
    select n, '2030-01-01'::timestamptz + floor(random() * 1e7) * interval '1 second',
        20 + random() * 120, 5 + random() * 200, floor(300 + random() * 900) * interval '1 second',
        floor(random() * 200) * interval '1 second', random() * 9000, random() * 30, random() * 30
    from generate_series(1, 300) n;
    create table steps (
        id serial primary key, job_id integer not null references jobs, result text not null,
        action text not null, at timestamptz not null, due_at timestamptz not null,
        cost numeric(10, 4) not null, weight integer not null, mark integer not null
    );
    insert into steps (job_id, result, action, at, due_at, cost, weight, mark)
    select id, (array['ok', 'ok', 'ok', 'ok', 'ok', 'failed', 'waiting'])[1 + floor(random() * 7)],
        (array['lock', 'unlock', 'note'])[1 + floor(random() * 3)],
        began_at + (k * 3600 + floor(random() * 1800)) * interval '1 second',
        began_at + (k * 3600 + 900) * interval '1 second',
        random() * 40, 1 + random() * 9, random() * 100
    from jobs, generate_series(1, abs(hashint4(id)) % 7) k order by 4;
    create index on steps (job_id);
    update jobs set {column} = ({formula});
    analyze
"""
STEPS = "from steps where job_id = jobs.id"
SPENT = f"(select coalesce(sum(cost), 0) {STEPS})"
LAST_SWITCH = f"{STEPS} and action <> 'note' order by id desc limit 1"
VALUES = {
    "locked_at": ("timestamptz", f"select case when action = 'lock' then at end {LAST_SWITCH}"),
    "is_locked": ("boolean", f"coalesce((select action = 'lock' {LAST_SWITCH}), false)"),
    "waiting_time": (
        "interval",
        "select coalesce(sum(lasted), '0') from"
        f" (select result, lead(at) over (order by at) - at as lasted {STEPS}) every"
        " where result = 'waiting'",
    ),
    "status": (
        "text",
        "select case when count(*) = 0 then 'new' when bool_or(result = 'failed') then 'failed'"
        f" when bool_and(result = 'ok') then 'done' else 'running' end {STEPS}",
    ),
    "is_spent": ("boolean", f"{SPENT} >= budget"),
    "remaining": ("numeric(12, 4)", f"greatest(budget - {SPENT}, 0)"),
    "late_count": ("integer", f"select count(*) {STEPS} and at > due_at"),
    "average_mark": ("numeric(6, 2)", f"select sum(weight * mark)::numeric / sum(weight) {STEPS}"),
    "median_mark": ("numeric", f"select percentile_cont(0.5) within group (order by mark) {STEPS}"),
    "total_cost": ("numeric(8, 2)", f"select coalesce(sum(round(cost, 2)), 0) {STEPS}"),
    "deadline": ("timestamptz", "began_at + limit_minutes * interval '1 minute'"),
    "busy": ("interval", "took - idle"),
    "took_ms": ("integer", "extract(epoch from took) * 1000"),
    "speed": ("numeric(6, 2)", "metres * 3.6 / extract(epoch from took)"),
    "total_length": ("integer", "passes * metres + misses - limit_minutes"),
    "margin": ("numeric(12, 2)", "budget * (passes - misses)"),
    "worth": ("numeric(12, 2)", "budget * (passes * limit_minutes + misses)"),
    "failed_on": (
        "date",
        f"select (max(at) at time zone 'UTC')::date {STEPS} and result = 'failed' and mark > 0",
    ),
    "state": ("integer", f"1 + (exists (select {STEPS} and action = 'note'))::integer"),
    "fee": ("numeric(12, 2)", "limit_minutes * budget / 60 + metres"),
    "to_go": ("integer", "15000 + limit_minutes - 3 * metres + misses"),
    "v_2": ("numeric(12, 2)", "limit_minutes * passes / 100.0"),
    "end_budget": ("numeric(12, 4)", f"case when {SPENT} > 0 then budget + {SPENT} else 0 end"),
    "far": ("boolean", "metres >= 5000"),
    "segment": ("text", f"case when {SPENT} < 30 then 'a' when {SPENT} < 70 then 'b' else 'c' end"),
    "pass_rate": ("numeric(5, 2)", "100.0 * passes / nullif(passes + misses, 0)"),
}


@pytest.mark.parametrize("column", VALUES)
async def test_it_is_found_and_is_only_possible(db, scanner, column):
    kind, formula = VALUES[column]
    await db.execute(JOBS.format(column=column, kind=kind, formula=formula))
    claim = await only_claim(db, scanner, f"public.jobs.{column}")
    assert (claim["confidence"], claim["differed"]) == ("possible", 0)
    assert claim.keys().isdisjoint({"where", "tolerance"}), claim
    assert await equal(db, claim | {"formula": f"({claim['formula']})::{kind}"}, column), claim


async def test_a_total_that_differs_by_rounding_gets_a_tolerance(db, scanner):
    """Taken as drift, those cents would be written over."""
    await db.execute(JOBS.format(column="total_cost", kind="numeric(8, 2)", formula=SPENT))
    await db.execute("alter table steps alter cost type numeric(8, 2); analyze")
    done = await scanner("discover", "--json", "-o", "found.toml")
    (claim,) = by_name(done).values()
    assert (claim["confidence"], claim["differed"], claim["tolerance"]) == ("possible", 0, 0.05)
    assert await equal(db, claim, SPENT) and not await equal(db, claim, "total_cost")

    await db.execute("update jobs set total_cost = total_cost + 0.1 where id = 7")
    assert await audited_when_taken_up(scanner) == [{"id": "7"}]


async def test_a_larger_difference_in_one_row_is_drift_and_no_rounding(db, scanner):
    formula = f"{SPENT} + (id % 9 = 0)::integer * id"
    await db.execute(JOBS.format(column="total_cost", kind="numeric(10, 4)", formula=formula))
    claim = await only_claim(db, scanner, "public.jobs.total_cost")
    assert (claim["differed"], "tolerance" in claim) == (33, False)


async def test_a_total_that_was_entered_where_there_are_no_steps_is_left_alone(db, scanner):
    formula = f"select coalesce(sum(cost), 1 + random() * 90) {STEPS}"
    await db.execute(JOBS.format(column="total_cost", kind="numeric(10, 4)", formula=formula))
    claim = await only_claim(db, scanner, "public.jobs.total_cost")
    about = await db.fetchval(f"select count(*) from jobs where {claim['where']}")
    assert about == claim["agreed"] == await db.fetchval("select count(distinct job_id) from steps")
    assert (claim["confidence"], claim["differed"]) == ("possible", 0)


async def test_a_flag_that_large_families_have_is_not_claimed_from_one_sort_of_child(db, scanner):
    formula = f"(select count(*) {STEPS}) + random() * 2 > 4"
    await db.execute(JOBS.format(column="heavy", kind="boolean", formula=formula))
    assert not by_name(await scanner("discover", "--json"))


async def test_the_day_of_an_event_that_happens_once(db, scanner):
    await db.execute("""
        create table repairs (id integer primary key, date_received date);
        insert into repairs select generate_series(1, 200);
        create table events (repair_id integer references repairs, code integer, at timestamp);
        insert into events
        select id, 10 * k, '2030-01-01'::timestamp + (id * 30 + k * 50) * interval '1 hour'
        from repairs, generate_series(1, 1 + abs(hashint4(id)) % 9) k
        where hashint4(id * 10 + k) % 4 <> 0;
        update repairs
        set date_received = (select at from events where repair_id = id and code = 20);
        analyze
    """)
    claim = await only_claim(db, scanner, "public.repairs.date_received")
    assert await equal(db, claim, "date_received") and "code = 20" in claim["formula"], claim


LESSONS = {
    "plain": ("text", "regexp_replace(html, '<[^>]+>', '', 'g')"),
    "teaser": ("text", "case when length(html) > 60 then left(html, 57) || '...' else html end"),
    "initials": ("text", "left(given, 1) || left(family, 1)"),
    "next_id": (
        "integer",
        "select id from lessons o where o.course_id = lessons.course_id and idx = lessons.idx + 2",
    ),
    "try_no": (
        "integer",
        "select count(*) from lessons o"
        " where (course_id, room_id) = (lessons.course_id, lessons.room_id) and id <= lessons.id",
    ),
}


@pytest.mark.parametrize("column", LESSONS)
async def test_what_follows_from_a_rows_texts_or_its_place(db, scanner, column):
    kind, formula = LESSONS[column]
    await db.execute(f"""
        create table courses (id integer primary key);
        insert into courses select generate_series(1, 50);
        create table lessons (
            id integer primary key, course_id integer references courses, room_id integer,
            idx integer, html text, given text, family text, {column} {kind}
        );
        insert into lessons
        select n, 1 + n % 50, abs(hashint4(n)) % 3, 2 * (n / 50 * 3 % 8) + 10,
            '<p>' || md5(n::text) || repeat(' <b>and</b>', abs(hashint4(-n)) % 5) || '</p>',
            md5(n || 'g'), md5(n || 'f')
        from generate_series(0, 399) n;
        update lessons set {column} = ({formula});
        analyze
    """)
    claim = await only_claim(db, scanner, f"public.lessons.{column}")
    assert claim["confidence"] == "possible" and await equal(db, claim, column), claim


async def test_a_flag_for_the_row_that_goes_the_other_way(db, scanner):
    await db.execute("""
        create table people (id integer primary key);
        insert into people select generate_series(1, 100);
        create table follows (
            from_id integer references people, to_id integer references people, mutual boolean,
            primary key (from_id, to_id)
        );
        insert into follows select a.id, b.id from people a, people b
        where abs(a.id - b.id) between 1 and 5 and hashint4(a.id * 200 + b.id) % 2 = 0;
        update follows
        set mutual = (to_id, from_id) in (select from_id, to_id from follows);
        analyze
    """)
    assert await equal(db, await only_claim(db, scanner, "public.follows.mutual"), "mutual")


async def test_an_opening_amount_and_one_total_stay_two_terms(db, scanner):
    formula = f"start_mark + (select coalesce(sum(mark), 0) {STEPS} and action = 'note')"
    tables = JOBS.replace("metres", "start_mark")
    await db.execute(tables.format(column="reading", kind="integer", formula=formula))
    claim = await only_claim(db, scanner, "public.jobs.reading")
    assert claim["formula"].count("sum(") == 1 and await equal(db, claim, "reading"), claim


async def test_what_comes_of_a_division_is_not_taken_for_its_input(db, scanner):
    await db.execute("""
        create table packs (
            id integer primary key,
            pack_size integer, pack_cost numeric(9, 2), unit_cost numeric(9, 5)
        );
        insert into packs select n, size, cost, cost / size
        from generate_series(1, 200) n, lateral (
            select 2 + abs(hashint4(n)) % 40, 1 + abs(hashint4(-n)) % 9000 / 100.0
        ) its (size, cost);
    """)
    await only_claim(db, scanner, "public.packs.unit_cost")


async def test_totals_that_a_state_leaves_empty_do_not_explain_each_other(db, scanner):
    await db.execute(JOBS.format(column="state", kind="text", formula="'draft'"))
    await db.execute(f"""
        alter table jobs add cost_cache numeric(12, 4), add weight_cache integer;
        update jobs set state = (array['sent', 'paid'])[1 + id % 2], cost_cache = {SPENT},
            weight_cache = (select coalesce(sum(weight), 0) {STEPS})
        where hashint4(-id) % 2 = 0
    """)
    found = by_name(await scanner("discover", "--json"))
    for column in ("cost_cache", "weight_cache"):
        assert await equal(db, found[f"public.jobs.{column}"], column)


async def test_a_snapshot_is_no_product_with_something_that_is_nearly_always_one(db, scanner):
    await db.execute(JOBS.format(column="first_budget", kind="numeric(8, 2)", formula="budget"))
    await db.execute("alter table jobs add total_shifts integer default 1")
    await db.execute("update jobs set total_shifts = 2 where id % 100 = 0")
    assert by_name(await scanner("discover", "--json")) == {}


async def test_an_old_value_is_the_new_one_before_it_however_many_tables_share_a_log(db, scanner):
    others = "".join(
        f"""create table wages_{n} (
            id integer primary key, log_id integer unique references log, old_wage integer
        );
        insert into wages_{n} select k, 1000 + {n} * 40 + k, 0 from generate_series(1, 40) k;"""
        for n in range(14)
    )
    before = (
        "coalesce((select new_wage from raises its where its.clerk_id = raises.clerk_id"
        " and its.id < raises.id order by its.id desc limit 1), 0)"
    )
    await db.execute(f"""
        create table log (id integer primary key);
        insert into log select generate_series(1, 2000);
        create table clerks (id integer primary key);
        insert into clerks select generate_series(1, 70);
        create table raises (
            id integer primary key, log_id integer unique references log,
            clerk_id integer references clerks, old_wage integer, new_wage integer
        );
        insert into raises
        select n, n, 1 + abs(hashint4(n)) % 70, 0, hashint4(-n) & 8191
        from generate_series(1, 200) n;
        update raises set old_wage = {before};
        {others}
    """)
    found = by_name(await scanner("discover", "--json", "--table", "raises"))
    assert await equal(db, found["public.raises.old_wage"], before)
