"""Formulas that are put together from several terms."""

import re

import numpy as np
import pytest

from scanner.discover.compounds.weights import weights_for
from scanner.discover.names import words
from tests.discover.steps import audited_when_taken_up, by_name, equal, only_claim

SHOP = """
    select setseed(0.25);
    create table towns (id integer primary key, name text not null, vat_rate integer not null);
    insert into towns select n, 'Town ' || md5(n::text), 5 + random() * 15
    from generate_series(1, 60) n;
    create table tills (
        id integer primary key, town_id integer not null references towns,
        fee numeric(8, 2) not null, code text not null, mode integer not null,
        opened_at timestamptz not null, closed_at timestamptz, letter text not null,
        body jsonb not null, {column} {kind}
    );
    insert into tills
    select n, 1 + floor(random() * 60), 1 + random() * 20, md5((-n)::text), floor(random() * 3),
        date_trunc('second', now()) - floor(random() * 1e7) * interval '1 second',
        case when random() < 0.6 then date_trunc('second', now()) + n * interval '7 seconds' end,
        E'To: someone\\nSubject: ' || md5((n * 3)::text)
            || E'\\nPages: ' || n % 47 || E'\\n\\nHello',
        jsonb_build_object('parts', to_jsonb(array_fill(1, array[1 + n % 8])), 'to', md5(n || 'x'))
    from generate_series(1, 300) n;
    create table entries (
        id serial primary key, till_id integer not null references tills, kind text not null,
        amount numeric(10, 2) not null, checked boolean not null, gone integer not null,
        label text not null, extra jsonb not null
    );
    insert into entries (till_id, kind, amount, checked, gone, label, extra)
    select 1 + random() * 280,
        (array['in', 'out', 'note', 'void', 'move'])[1 + floor(random() * 5)],
        random() * 90, random() < 0.6, case when random() < 0.3 then 17e8 + n else 0 end,
        left(md5(n || 'y'), 6), jsonb_build_object('by', left(md5(n || 'z'), 9))
    from generate_series(1, 1800) n;
    create table refunds (id serial primary key, till_id integer references tills, sum integer);
    insert into refunds (till_id, sum)
    select 1 + floor(random() * 300), random() * 50 from generate_series(1, 400);
    alter table refunds add is_paid boolean;
    update refunds set is_paid = random() < 0.7;
    create index on entries (till_id);
    create index on refunds (till_id);
    update tills set {column} = ({formula});
    analyze
"""
ENTRIES = "from entries where till_id = tills.id"
SUM = f"(select coalesce(sum(amount), 0) {ENTRIES})"
TOWN = "(select {} from towns where id = town_id)"
SUMS = {
    "balance": "select coalesce(sum(case kind when 'in' then amount when 'out' then -amount end),"
    f" 0) {ENTRIES}",
    "total": f"{SUM} + fee",
    "net": f"{SUM} - (select coalesce(sum(sum), 0) from refunds where till_id = tills.id)",
    "score": "select 1 + 5 * count(*) filter (where kind = 'in')"
    f" - 2 * count(*) filter (where kind = 'out') {ENTRIES}",
    "remaining": f"(select coalesce(sum(amount), 0) {ENTRIES} and checked)"
    " - (select coalesce(sum(sum), 0) from refunds where till_id = tills.id and is_paid)",
    "fee_incl_tax": "round(fee * 1.175, 2)",
    "vat": f"round(fee * {TOWN.format('vat_rate')} / 100, 2)",
    "entry_count": f"select count(*) {ENTRIES} and checked and gone = 0 and kind in ('in', 'out')",
}
OTHERS = {
    "all_checked": ("boolean", f"select coalesce(bool_and(checked), true) {ENTRIES}"),
    "has_voids": (
        "smallint",
        f"(exists (select {ENTRIES} and kind = 'void' and checked and gone = 0))::int",
    ),
    "last_by": ("text", f"select extra ->> 'by' {ENTRIES} and checked order by id desc limit 1"),
    "labels": ("text", f"select coalesce(string_agg(label, ',' order by label), '') {ENTRIES}"),
    "label_list": ("text[]", f"select array_agg(label order by id) {ENTRIES}"),
    "kinds": ("text[]", f"select array_agg(distinct kind order by kind) {ENTRIES}"),
    "kind_counts": (
        "jsonb",
        "select coalesce(jsonb_object_agg(kind, n), '{}')"
        f" from (select kind, count(*) n {ENTRIES} group by 1) sorts",
    ),
    "fee_tier": ("text", "case when fee < 5 then 'low' when fee < 15 then 'mid' else 'top' end"),
    "largest_entry_id": ("integer", f"select id {ENTRIES} order by amount desc, id desc limit 1"),
    "path": ("text", f"'/' || lower({TOWN.format('name')}) || '/' || code"),
    "town_slug": ("text", f"replace(lower({TOWN.format('name')}), ' ', '_')"),
    "town_key": ("text", f"upper({TOWN.format('name')})"),
    "status": (
        "text",
        "case when closed_at is not null then 'shut' when mode = 2 then 'held' else 'open' end",
    ),
    "subject": ("text", "substring(letter from 'Subject: (\\w+)')"),
    "pages": ("integer", "substring(letter from 'Pages: (\\d+)')::integer"),
    "opened_ts": ("bigint", "extract(epoch from opened_at)"),
    "next_free": ("integer", "select max(sum) + 1 from refunds where till_id = tills.id"),
    "number": ("text", "'T-' || lpad(id::text, 5, '0')"),
    "month": ("text", "to_char(opened_at at time zone 'UTC', 'YYYY-MM')"),
    "opened_day": ("integer", "to_char(opened_at at time zone 'UTC', 'YYYYMMDD')::integer"),
    "week_start": ("date", "date_trunc('week', opened_at at time zone 'UTC')::date"),
    "quarter": ("date", "date_trunc('quarter', opened_at at time zone 'UTC')::date"),
    "hour": ("timestamptz", "date_trunc('hour', opened_at, 'UTC')"),
    "refunded_hours": ("integer", "select sum(sum) / 60 from refunds where till_id = tills.id"),
    "short_id": ("text", "upper(right(code, 8))"),
    "fee_cents": ("integer", "fee * 100"),
    "is_busy": ("boolean", f"(select count(*) {ENTRIES}) >= 10"),
    "kinds_seen": ("integer", f"select count(distinct kind) {ENTRIES}"),
    "checked_pct": (
        "integer",
        f"select 100 * count(*) filter (where checked) / greatest(count(*), 1) {ENTRIES}",
    ),
    "part_count": ("integer", "jsonb_array_length(body -> 'parts')"),
    "due_at": ("timestamptz", "opened_at + interval '14 days'"),
    "expires_at": ("timestamptz", "coalesce(closed_at + interval '90 minutes', 'epoch')"),
    "duration": ("interval", "closed_at - opened_at"),
    "seconds": ("integer", "extract(epoch from closed_at - opened_at)"),
    "words": (
        "tsvector",
        "setweight(to_tsvector('simple', code), 'A')"
        " || setweight(to_tsvector('simple', letter), 'C')",
    ),
}


@pytest.mark.parametrize("nth", [1000, 9], ids=["clean", "drifted"])
@pytest.mark.parametrize("column", SUMS)
async def test_a_number_of_several_terms_is_found_and_is_only_possible(db, scanner, column, nth):
    formula = f"({SUMS[column]}) + (id % {nth} = 0)::integer * (1 + id % 13)"
    await db.execute(SHOP.format(column=column, kind="numeric(9, 2)", formula=formula))
    claim = await only_claim(db, scanner, f"public.tills.{column}")
    claim["formula"] = f"round(({claim['formula']})::numeric, 2)"
    assert await equal(db, claim, SUMS[column]), claim
    assert (claim["confidence"], bool(claim["differed"])) == ("possible", nth == 9), claim


@pytest.mark.parametrize("column", OTHERS)
async def test_a_compound_is_found_and_its_entry_can_be_audited(db, scanner, column):
    kind, formula = OTHERS[column]
    await db.execute(SHOP.format(column=column, kind=kind, formula=formula))
    done = await scanner("discover", "--json", "-o", "found.toml")
    ((name, claim),) = by_name(done).items()
    assert (name, claim["confidence"]) == (f"public.tills.{column}", "possible")
    assert await equal(db, claim, formula), claim

    await db.execute(f"""
        update tills set {column} = (select {column} from tills where {column} is distinct from (
            select {column} from tills where id = 7
        ) order by id limit 1) where id = 7
    """)
    assert await audited_when_taken_up(scanner) == [{"id": "7"}]


async def test_a_number_that_only_goes_with_the_others_is_not_claimed(db, scanner):
    formula = f"{SUM} + fee + random() * 3"
    await db.execute(SHOP.format(column="total", kind="numeric(9, 2)", formula=formula))
    assert not by_name(await scanner("discover", "--json"))


async def test_a_count_that_lacks_a_rare_condition_gives_way_to_the_whole_one(db, scanner):
    """Taken as a drifted count, it would be sure, and would write over right rows."""
    formula = f"select count(*) {ENTRIES} and kind <> 'void' and gone = 0"
    await db.execute(SHOP.format(column="entry_count", kind="integer", formula="0"))
    await db.execute(f"""
        update entries set gone = 0 where id % 40 > 0;
        update tills set entry_count = ({formula}); analyze
    """)
    claim = await only_claim(db, scanner, "public.tills.entry_count")
    assert await equal(db, claim, formula) and not claim["differed"], claim


@pytest.mark.parametrize(
    ("column", "formula"),
    [
        (
            "balance",
            "select sum(amount) from moves m where m.jar_id = moves.jar_id and m.id <= moves.id",
        ),
        (
            "previous_id",
            "select max(id) from moves m where m.jar_id = moves.jar_id and m.id < moves.id",
        ),
        (
            "next_id",
            "select min(id) from moves m where m.jar_id = moves.jar_id and m.id > moves.id",
        ),
        (
            "change",
            "amount - (select amount from moves m"
            " where m.jar_id = moves.jar_id and m.id < moves.id order by id desc limit 1)",
        ),
        (
            "unread_count",
            "select count(*) from notes n where n.jar_id = moves.jar_id and sent_at > read_at",
        ),
    ],
)
async def test_rows_that_share_a_parent(db, scanner, column, formula):
    await db.execute(f"""
        select setseed(0.5);
        create table jars (id integer primary key); insert into jars select generate_series(1, 50);
        create table notes (id serial primary key, jar_id int references jars, sent_at timestamptz);
        insert into notes select n, 1 + floor(random() * 50), now() - random() * interval '9 days'
        from generate_series(1, 500) n;
        create table moves (
            id serial primary key, jar_id integer not null references jars, amount integer,
            read_at timestamptz, {column} integer
        );
        insert into moves
        select n, 1 + floor(random() * 50), random() * 900 - 400,
            now() - random() * interval '9 days'
        from generate_series(1, 400) n;
        update moves set {column} = ({formula}); analyze
    """)
    claim = await only_claim(db, scanner, f"public.moves.{column}")
    assert await equal(db, claim, formula), claim


@pytest.mark.parametrize(
    ("kind", "of_a_root", "of_a_child"),
    [
        ("text", "'/' || name", "p.path || '/' || n.name"),
        ("text", "name", "p.path || ' > ' || n.name"),
        ("integer[]", "array[id]", "p.path || n.id"),
        ("integer[]", "'{}'::integer[]", "p.path || p.id"),
    ],
)
async def test_a_path_in_a_tree(db, scanner, kind, of_a_root, of_a_child):
    await db.execute(f"""
        select setseed(0.5);
        create table nodes (
            id integer primary key, parent_id integer references nodes, name text, path {kind}
        );
        insert into nodes select n, case when n > 9 then 1 + floor(random() * (n - 1)) end,
            left(md5(n::text), 7)
        from generate_series(1, 200) n;
        with recursive paths as (
            select id, {of_a_root} as path from nodes where parent_id is null
            union all
            select n.id, {of_a_child} from paths p join nodes n on parent_id = p.id
        ) update nodes set path = paths.path from paths where paths.id = nodes.id;
        analyze
    """)
    claim = await only_claim(db, scanner, "public.nodes.path")
    assert await equal(db, claim, "path") and "parent.path" in claim["formula"], claim


@pytest.mark.parametrize("key", ["", ", primary key (crew_id, till_id, seat)"])
async def test_a_column_that_no_entry_could_write_becomes_a_rule(db, scanner, key):
    await db.execute(f"""
        create table tills (id integer primary key, crew_id integer not null);
        insert into tills select n, abs(hashint4(n)) % 90 from generate_series(1, 200) n;
        create table shifts (crew_id integer, till_id integer references tills, seat text{key});
        insert into shifts
        select crew_id, id, md5(id || ' ' || n) from tills, generate_series(1, 3) n;
        analyze
    """)
    done = await scanner("discover", "--json", "-o", "found.toml")
    ((name, claim),) = by_name(done).items()
    assert name == "public.shifts.crew_id" and "checked and not mended" in claim["doubts"][-1]
    await db.execute("update shifts set crew_id = 99 where seat = md5('7 1')")
    assert len(await audited_when_taken_up(scanner)) == 1


async def test_parts_of_a_date_and_the_latest_change_of_state(db, scanner):
    await db.execute("""
        select setseed(0.5);
        create table visits (id integer primary key, day date, week integer, state text);
        create table steps (id serial primary key, visit_id int references visits, new_state text);
        insert into visits
        select n, date '2024-01-01' + (random() * 900)::integer from generate_series(1, 200) n;
        insert into steps (visit_id, new_state)
        select 1 + n % 170, (array['open', 'held', 'done', 'lost'])[1 + floor(random() * 4)]
        from generate_series(1, 700) n;
        update visits set week = extract(week from day), state = coalesce(
            (select new_state from steps where visit_id = visits.id order by id desc limit 1), 'new'
        );
        analyze
    """)
    found = by_name(await scanner("discover", "--json"))
    assert found.keys() == {"public.visits.week", "public.visits.state"}
    for name, claim in found.items():
        assert await equal(db, claim, name.removeprefix("public.")) and "where" not in claim


async def test_odd_values_and_names_stay_data(db, scanner):
    await db.execute("""
        create table "it's {0}" (
            id integer primary key, "a b" text, "{value}" float8, "sort'key" text, body text,
            at timestamptz, "total %s" float8
        );
        insert into "it's {0}"
        select n, md5(n::text), (array['nan', 'infinity', '1e300', '2'])[1 + n % 4]::float8,
            $$'{}\\:x $$ || md5(n::text), '{"a": 1' || repeat('0', 400) || ', "b": [[[',
            (array['infinity', '-infinity', '4000-01-01 BC', '2030-01-01'])[1 + n % 4]::timestamptz,
            n * 1e306
        from generate_series(1, 100) n;
        analyze
    """)
    done = await scanner("discover", "--json")
    (claim,) = by_name(done).values()
    assert await equal(db, claim, '"sort\'key"') and "not examined" not in done.stderr
    assert "Warning" not in done.stderr


def test_a_term_that_the_others_add_up_to_gets_no_weight():
    a, b, c = np.array([[1, 2, 3, 5, 8, 13], [2, 7, 1, 8, 2, 8], [1, 0, 0, 4, 1, 1]])
    table = np.array([a, b, a + b, c]).T
    assert weights_for(3 * a - b + 2 * c, table) == pytest.approx([3, -1, 0, 2])


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("lastpostid", "last post id"),
        ("numreplies", "num reply"),
        ("objecttype", "object type"),
        ("lastupdatedby", "last updated by"),
        ("accountid", "account id"),
        ("unapprovedposts", "unapproved post"),
        ("lastposteruid", "last poster uid"),
        ("photoid", "photo id"),
        ("loannum", "loan num"),
        ("totalmsgcountroot", "total msg count root"),
        *((word, word) for word in ("format", "percentage", "moderate", "valid")),
        *((word, word) for word in ("discount", "invalid", "uuid", "minute", "hashtag", "number")),
    ],
)
def test_words_that_were_run_together(name, expected):
    assert words(name) == tuple(expected.split())


async def test_conditions_are_found_where_each_row_has_many_children(db, scanner):
    formula = "select count(*) from calls where desk_id = desks.id and step in (0, 2) and gone = 0"
    await db.execute(f"""
        select setseed(0.3);
        create table desks (id integer primary key, open_calls integer);
        insert into desks select generate_series(1, 60);
        create table calls (
            id integer primary key, desk_id integer references desks, step smallint, line smallint,
            gone bigint
        );
        insert into calls select n, 1 + floor(random() * 60), floor(random() * 5),
            floor(random() * 3), case when random() < 0.2 then 17e8 + n else 0 end
        from generate_series(1, 2500) n;
        update desks set open_calls = ({formula}); analyze
    """)
    assert await equal(db, await only_claim(db, scanner, "public.desks.open_calls"), formula)


async def test_infinite_numbers_are_equal_and_give_no_warning(db, scanner):
    await db.execute("""
        create table jars (id integer primary key, level float8);
        insert into jars select n, case when n % 7 = 0 then 'infinity' else random() end
        from generate_series(1, 100) n;
        create table lids (id serial primary key, jar_id integer references jars, level float8);
        insert into lids (jar_id, level) select id, level from jars, generate_series(1, 3); analyze
    """)
    done = await scanner("discover", "--json")
    assert by_name(done)["public.lids.level"]["differed"] == 0 and "Warning" not in done.stderr


@pytest.mark.parametrize("blind", [True, False])
async def test_a_named_compound_is_found_if_its_differences_are_blind(db, scanner, blind):
    """Its name does not sound worked out, so only the word that it shares with its source helps."""
    kind, formula = OTHERS["town_key"]
    await db.execute(SHOP.format(column="town_key", kind=kind, formula=formula))
    sort = "mode" if blind else "7"
    await db.execute(f"update tills set town_key = md5(code), mode = {sort} where id % 9 = 0")
    claim = by_name(await scanner("discover", "--json")).get("public.tills.town_key")
    assert bool(claim) is blind
    if blind:
        assert (claim["confidence"], claim["differed"]) == ("possible", 33)
        assert await equal(db, claim, formula)


async def test_a_state_is_the_latest_in_its_history_where_many_rows_have_none(db, scanner):
    latest = "(select status_id from notes where job_id = jobs.id order by id desc limit 1)"
    await db.execute(f"""
        select setseed(0.5);
        create table statuses (id integer primary key);
        insert into statuses select generate_series(1, 5);
        create table jobs (id integer primary key, status_id integer references statuses);
        insert into jobs select generate_series(1, 400);
        create table notes (
            id serial primary key, job_id integer references jobs,
            status_id integer references statuses
        );
        insert into notes (job_id, status_id)
        select 1 + floor(random() * 280), case when random() < 0.5 then 2 else 3 + n % 3 end
        from generate_series(1, 1200) n;
        update notes set status_id = 2 where id % 3 = 0;
        update jobs set status_id = coalesce({latest}, 1);
        analyze
    """)
    claim = by_name(await scanner("discover", "--json"))["public.jobs.status_id"]
    differing = f"({claim.get('where', 'true')}) and ({claim['formula']}) <> status_id"
    assert claim["agreed"] > 250
    assert not await db.fetchval(f"select count(*) from jobs where {differing}")


async def test_a_flag_that_is_never_false_gives_no_warning(db, scanner):
    await db.execute(
        SHOP.format(column="flagged", kind="boolean", formula="nullif(mode = 1, false)")
    )
    await db.execute("update tills set flagged = not flagged")
    assert "Warning" not in (await scanner("discover", "--json")).stderr


OF_RIDES = {
    "day_count": ("integer", "count(distinct (began at time zone 'UTC')::date)"),
    "total_minutes": ("integer", "coalesce(extract(epoch from sum(ended - began)) / 60, 0)"),
    "total_time": ("interval", "sum(ended - began)"),
}


@pytest.mark.parametrize("nth", [1000, 9], ids=["clean", "drifted"])
@pytest.mark.parametrize("column", OF_RIDES)
async def test_the_days_and_the_time_that_children_cover(db, scanner, column, nth):
    kind, aggregate = OF_RIDES[column]
    formula = f"select {aggregate} from rides where rider_id = riders.id"
    await db.execute(f"""
        select setseed(0.5);
        create table riders (id integer primary key, {column} {kind});
        insert into riders select generate_series(1, 200);
        create table rides (
            id serial primary key, rider_id integer references riders,
            began timestamptz, ended timestamptz
        );
        insert into rides (rider_id, began)
        select 1 + floor(random() * 190), to_timestamp(17e8 + floor(random() * 1e6))
        from generate_series(1, 1500);
        update rides set ended = began + ceil(random() * 90) * interval '1 minute';
        update riders set {column} = ({formula});
        update riders set {column} = {column} * (id % 4) where id % {nth} = 0;
        analyze
    """)
    claim = await only_claim(db, scanner, f"public.riders.{column}")
    assert await equal(db, claim, formula), claim


async def test_an_invoices_amounts_each_follow_from_what_came_before(db, scanner):
    formulas = {
        "amount": "round(qty * price * (100 - discount_pct) / 100, 2)",
        "tax": "round((amount + freight) * tax_rate / 100, 2)",
        "total": "amount + freight + tax",
        "due": "total - paid",
    }
    await db.execute(f"""
        select setseed(0.5);
        create table invoices as
        select id, ceil(random() * 9)::integer as qty, (random() * 99)::numeric(8, 2) as price,
            id % 4 * 5 as discount_pct, (random() * 9)::numeric(8, 2) as freight,
            (array[0, 7, 19])[1 + id % 3] as tax_rate, (random() * 50)::numeric(8, 2) as paid
        from generate_series(1, 300) id;
        alter table invoices add primary key (id);
        {"".join(f"alter table invoices add {c} numeric(9, 2);" for c in formulas)}
        {"".join(f"update invoices set {c} = {sql};" for c, sql in formulas.items())}
        analyze
    """)
    found = {each["column"]: each for each in by_name(await scanner("discover", "--json")).values()}
    assert found.keys() == formulas.keys()
    for column, claim in found.items():
        later = [*formulas][[*formulas].index(column) + 1 :]
        assert not {*later} & {*re.findall(r"\w+", claim["formula"])}, claim
        claim["formula"] = f"round({claim['formula']}, 2)"
        assert await equal(db, claim, formulas[column]), claim


async def test_a_copy_into_another_enum_of_the_same_labels(db, scanner):
    await db.execute(f"""
        create type town_kind as enum ('port', 'spa', 'mine');
        create type till_kind as enum ('port', 'spa', 'mine');
        {SHOP.format(column="town_kind", kind="till_kind", formula="null")};
        alter table towns add kind town_kind;
        update towns set kind = (enum_range(null::town_kind))[1 + abs(hashint4(id)) % 3];
        update tills set town_kind = {TOWN.format("kind")}::text::till_kind
    """)
    assert await equal(db, await only_claim(db, scanner, "public.tills.town_kind"), "town_kind")


async def test_a_flag_of_one_numbered_sort_is_not_put_together_from_other_flags(db, scanner):
    await db.execute(SHOP.format(column="is_held", kind="integer", formula="(mode = 1)::integer"))
    await db.execute("""
        alter table tills add lit integer, add loud integer;
        update tills set lit = (random() < 0.9)::integer, loud = (random() < 0.1)::integer; analyze
    """)
    claim = await only_claim(db, scanner, "public.tills.is_held")
    assert claim["formula"] == "(tills.mode = 1)::integer"


async def test_a_word_that_says_whether_a_row_is_the_latest_of_its_siblings(db, scanner):
    later = "exists (select from entries e where e.till_id = entries.till_id and e.id > entries.id)"
    await db.execute(SHOP.format(column="spare", kind="integer", formula="0"))
    await db.execute(f"""
        alter table entries add is_latest text;
        update entries set is_latest = case when {later} then 'N' else 'Y' end; analyze
    """)
    claim = await only_claim(db, scanner, "public.entries.is_latest")
    assert await equal(db, claim, "is_latest"), claim


async def test_a_value_that_few_rows_inherit_from_a_template(db, scanner):
    await db.execute("""
        select setseed(0.5);
        create table forms (id int primary key, template_id int references forms, title text);
        insert into forms select n, case when n > 138 then n - 130 end, md5(n::text)
        from generate_series(1, 150) n;
        update forms set title = t.title from forms t where t.id = forms.template_id; analyze
    """)
    claim = await only_claim(db, scanner, "public.forms.title")
    assert (claim["agreed"], claim["differed"], claim["confidence"]) == (12, 0, "possible")


async def test_a_mean_of_the_children_that_share_two_parents_with_the_row(db, scanner):
    formula = """
        select avg(score) from marks join lessons on lessons.id = lesson_id
        where (pupil_id, course_id) = (places.pupil_id, places.course_id)
    """
    await db.execute(f"""
        create table pupils (id integer primary key);
        create table courses (id integer primary key);
        insert into pupils select generate_series(1, 60);
        insert into courses select generate_series(1, 9);
        create table lessons (id serial primary key, course_id integer references courses);
        insert into lessons (course_id) select 1 + n % 9 from generate_series(1, 45) n;
        create table places (
            id serial primary key, pupil_id integer references pupils,
            course_id integer references courses, average_score numeric(5, 2)
        );
        insert into places (pupil_id, course_id) select p.id, c.id from pupils p, courses c
        where hashint4(p.id * 10 + c.id) % 3 = 0;
        create table marks (
            id serial primary key, pupil_id integer references pupils,
            lesson_id integer references lessons, score integer
        );
        insert into marks (pupil_id, lesson_id, score)
        select pupil_id, l.id, abs(hashint4(places.id * 50 + l.id)) % 100
        from places join lessons l using (course_id);
        update places set average_score = ({formula});
        analyze
    """)
    claim = await only_claim(db, scanner, "public.places.average_score")
    assert await equal(db, claim, formula), claim


async def test_a_phone_number_without_its_marks(db, scanner):
    await db.execute("""
        create table contacts (id integer primary key, phone text, phone_digits text);
        insert into contacts select n, to_char(abs(hashint4(n)), '"+1 ("000") "000"-"0000')
        from generate_series(1, 80) n;
        update contacts set phone_digits = translate(phone, '+() -', '');
        analyze
    """)
    claim = await only_claim(db, scanner, "public.contacts.phone_digits")
    assert await equal(db, claim, "phone_digits"), claim


BILLS = {
    "net": ("numeric(10, 2)", "qty * price * (1 - discount / 100.0)"),
    "total": ("numeric(10, 2)", "price * (1 - discount / 100.0) + shipping"),
    "permalink": ("text", "id || '/' || replace(lower(title), ' ', '-')"),
    "reading_time": ("integer", "ceil(cardinality(string_to_array(body, ' ')) / 200.0)"),
    "sort_key": (
        "text",
        "concat_ws('.', lpad(parent_id::text, 5, '0'), lpad(id::text, 5, '0'))",
    ),
}


@pytest.mark.parametrize("column", BILLS)
async def test_more_compounds_within_a_table(db, scanner, column):
    kind, formula = BILLS[column]
    await db.execute(f"""
        select setseed(0.5);
        create table bills (
            id integer primary key, parent_id integer references bills, qty integer,
            price numeric(8, 2), discount integer, shipping numeric(8, 2), title text, body text,
            {column} {kind}
        );
        insert into bills
        select n, case when n > 40 and n % 4 = 0 then 1 + n % 37 end, 1 + random() * 9,
            random() * 300, 5 * floor(random() * 6), random() * 9,
            'Bill ' || left(md5(n::text), 7), trim(repeat('a ', 1 + (random() * 1300)::integer))
        from generate_series(1, 200) n;
        update bills set {column} = {formula};
        analyze
    """)
    claim = await only_claim(db, scanner, f"public.bills.{column}")
    claim["formula"] = f"({claim['formula']})::{kind}"
    assert await equal(db, claim, column), claim


async def test_two_rows_that_point_at_each_other_are_not_parent_and_child(db, scanner):
    await db.execute("""
        create table legs (
            id integer primary key, other_id integer references legs, booking_id integer, note text
        );
        insert into legs select n, n # 1, abs(hashint4(n / 2)), md5((n / 2)::text)
        from generate_series(2, 301) n;
        analyze
    """)
    assert not by_name(await scanner("discover", "--json"))


async def test_times_that_are_kept_as_reals_are_not_all_the_same(db, scanner):
    await db.execute("""
        create table devices (id integer primary key, last_login real, seen bigint);
        create table orders (
            id serial primary key, device_id integer references devices, made bigint
        );
        insert into devices select n, at, at + abs(hashint4(-n)) % 10000000
        from generate_series(1, 200) n, lateral (select 17e11 + abs(hashint4(n))) its (at);
        insert into orders (device_id, made) select id, seen + 1000 * k
        from devices, generate_series(1, 3) k;
        analyze
    """)
    assert "public.devices.last_login" not in by_name(await scanner("discover", "--json"))


async def test_a_number_that_only_equals_another_is_no_sum_of_one_term(db, scanner):
    await db.execute("""
        create table items (id integer primary key, fee integer, goal integer, first_fee integer);
        insert into items select n, fee, abs(hashint4(-n)) % 70, fee
        from generate_series(1, 200) n, abs(hashint4(n) % 900) fee;
    """)
    assert not by_name(await scanner("discover", "--json"))
