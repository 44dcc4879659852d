"""`doctor` judges a page by its work, and each statement that it advises runs and cures."""

import pytest

from tests.support.advice import follow
from tests.support.forum import ROLLOVER, SOURCE

COLUMNS = '(member_id integer, code varchar(20), "Odd ""One""" integer, at timestamp)'
ROWS = (
    "select n, n::text, n, timestamp '2030-01-01' + n * interval '1h' from generate_series(1, {}) n"
)
PARTS = """
create table {0}_a partition of {0} for values from (minvalue) to (3000);
create table {0}_b partition of {0} for values from (3000) to (maxvalue)
    partition by hash (member_id);
create table {0}_c partition of {0}_b for values with (modulus 2, remainder 0);
create table {0}_d partition of {0}_b for values with (modulus 2, remainder 1);
"""
KINDS = {
    "plain": f"create table tags {COLUMNS}; insert into tags {ROWS}",
    "partitioned": f"create table tags {COLUMNS} partition by range (member_id);"
    f"{PARTS.format('tags')} insert into tags {ROWS}",
    "view": f"create table base {COLUMNS}; insert into base {ROWS};"
    "create materialized view tags as table base",
}
COUNT = "(select count(*) from tags t where {})"


@pytest.fixture
def doctor(forum, cli):
    async def run(code, **changes):
        profile = forum.profile(**changes)
        return (await cli("doctor", code=code, database_url=forum.db.url, profile=profile)).stdout

    return run


@pytest.fixture
def cured(forum, doctor):
    """What doctor says, which must be followed by silence once its advice is taken."""

    async def run(**changes):
        text = await doctor(1, **changes)
        assert await follow(forum.db, text), text
        assert "Run:" not in await doctor(0, **changes)
        return text

    return run


@pytest.fixture
def tags(forum):
    async def create(rows, kind="plain"):
        await forum.db.execute(
            "alter table members add code varchar(20), add seen timestamp;"
            "insert into members select n, 0, n::text from generate_series(1, 5000) n;"
            f"{KINDS[kind].format(rows)}; analyze"
        )

    return create


def checking(rest):
    return {"sources": [SOURCE | {"check": f"select p.id as owner from page p {rest}"}]}


def declaring(**entry):
    return {"sources": None, "derived": [{"table": "members", **entry}]}


def counting(condition):
    """The same count as a hand-written check, a formula and a query."""
    count = COUNT.format(condition)
    return {
        "check": checking(f"where p.post_count <> {count}"),
        "formula": declaring(columns={"post_count": count.replace("p.", "members.")}),
        "query": declaring(query=f"select id, {count} as post_count from members p"),
    }


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("form", ["check", "formula", "query"])
async def test_a_small_table_that_is_scanned_for_each_row_is_found(tags, cured, form, kind):
    await tags(6000, kind)
    text = await cured(**counting("t.member_id = p.id")[form])
    assert "every page scans all of public.tags, about 6,000 rows, over and over" in text
    assert text.count("CREATE INDEX") == 1
    assert ("writes wait" in text) == (kind == "partitioned")


async def test_a_small_table_that_a_join_goes_through_for_each_row_is_found(tags, cured):
    await tags(6000)
    near = "t.member_id between p.id and p.id + 1"
    text = await cured(**checking(f"where not exists (select from tags t where {near})"))
    assert "over and over" in text


@pytest.mark.parametrize("form", ["check", "query"])
async def test_a_kept_cte_that_is_gone_through_for_each_row_is_found(tags, doctor, form):
    await tags(6000)
    select = "with c as materialized (table tags) select id, (select count(*) from c"
    select += " where member_id = p.id) as post_count"
    profile = {
        "check": {"sources": [SOURCE | {"check": f"{select}, id as owner from page p"}]},
        "query": declaring(query=f"{select} from members p"),
    }
    text = await doctor(1, **profile[form])
    assert "public.tags, about 6,000 rows, over and over" in text and "CREATE" not in text


@pytest.mark.parametrize(
    ("rows", "profile"),
    [
        (100, counting("t.member_id = p.id")["check"]),
        (100, counting("t.member_id = p.id")["formula"]),
        (6000, checking("where p.id not in (select member_id from tags)")),
        (6000, checking("where p.id > (select count(*) from tags)")),
        (6000, checking("left join tags t on t.member_id = p.id where t.code is null")),
        (6000, declaring(query="select member_id id, count(*) post_count from tags group by 1")),
    ],
)
async def test_a_tiny_table_or_one_scan_of_a_small_one_is_no_problem(tags, doctor, rows, profile):
    await tags(rows)
    assert "scans" not in await doctor(0, **profile)


@pytest.mark.parametrize("form", ["check", "formula"])
@pytest.mark.parametrize(
    ("condition", "index"),
    [
        ("t.code = p.code", "(code)"),
        ("t.member_id::text = p.code", "(((member_id)::text))"),
        ("lower(t.code) = p.code and t.code <> 'a.b = (c'", "((lower((code)::text)))"),
        ('p.id + 1 = t."Odd ""One"""', '("Odd ""One""")'),
        ("t.member_id = p.id and t.code = p.code", "(member_id, code)"),
        ("t.at >= p.seen and t.at < p.seen + interval '1h'", "(at)"),
    ],
)
async def test_the_index_fits_the_condition(tags, cured, form, condition, index):
    await tags(20000)
    assert f"ON public.tags {index};" in await cured(**counting(condition)[form])


@pytest.mark.parametrize("form", ["check", "formula"])
async def test_an_index_that_has_the_column_second_does_not_hide_the_scan(forum, tags, cured, form):
    await tags(20000)
    await forum.db.execute("create index on tags (at, member_id)")
    assert "(member_id);" in await cured(**counting("t.member_id = p.id")[form])


@pytest.mark.parametrize("kind", ["plain", "partitioned"])
@pytest.mark.parametrize(
    "rest",
    [
        "cross join lateral (select count(*) n from tags where code = p.code) c where n > 0",
        "where not exists (select from tags t where t.code = p.code)",
        "where p.post_count = 1 or exists (select from tags t where t.code = p.code)",
        "join tags t on t.code = p.code",
        "where (select count(*) from tags where code = p.code)"
        " <> (select count(*) from tags where member_id = p.id)",
    ],
)
async def test_each_shape_of_check_gets_its_index(tags, cured, kind, rest):
    await tags(20000, kind)
    assert "LATERAL" not in await cured(**checking(rest))


@pytest.mark.parametrize(
    ("rest", "lateral"),
    [
        (f", lateral {COUNT.format('t.member_id = p.id or t.code = p.code')} c where count > 0", 0),
        (f", lateral {COUNT.format('t.at::timestamptz::date = p.seen')} c where count > 0", 0),
        ("where p.id not in (select member_id from tags)", 1),
        (
            "join (select member_id, count(*) n from tags group by 1) c on member_id = p.id"
            " where n > 1",
            1,
        ),
    ],
)
async def test_no_index_is_advised_where_none_would_help(tags, doctor, rest, lateral):
    await tags(20000)
    text = await doctor(1, **checking(rest))
    assert "No index can serve" in text and "CREATE" not in text
    assert text.count("LATERAL") == lateral


@pytest.mark.parametrize("kind", KINDS)
async def test_a_rollup_gets_an_index_in_the_order_of_its_key(forum, tags, cured, kind):
    await tags(40000, kind)
    await forum.db.execute(
        "create table daily (code text, day date, n integer, primary key (code, day));"
        "insert into daily values ('1', '2030-01-01', 1)"
    )
    query = "select code, at::date as day, count(*) as n from tags group by 1, 2"
    text = await cured(**declaring(table="daily", query=query))
    assert "ON public.tags (code, ((at)::date));" in text


async def test_a_partitioned_source_entry_and_due_table(forum, cured):
    await forum.db.execute(f"""
        create table notes (member_id integer, id integer, author integer, n integer,
            primary key (member_id, id)) partition by range (member_id);
        create table days (like due) partition by range (member_id);
        {PARTS.format("notes")} {PARTS.format("days")}
        insert into notes select n, n, n, n from generate_series(1, 20000) n;
        insert into days select n, now(), 0 from generate_series(1, 20000) n;
        analyze
    """)
    check = "select member_id as owner from page"
    text = await cured(
        sources=[{"name": "s", "table": "notes", "where": "n > 0", "check": check}],
        derived=[{"table": "notes", "owner": "author", "columns": {"n": "id"}}],
        rollover=ROLLOVER | {"table": "days"},
    )
    assert text.count("CREATE INDEX ON") == 4


@pytest.mark.parametrize(
    "where",
    [
        "post_count >= 0 -- all\r\n\tand members.id > 0",
        "(post_count < 0) is not true",
        "post_count is distinct from 7 or id = 1",
    ],
)
async def test_a_where_gets_its_partial_index(tags, cured, where):
    await tags(0)
    assert "no index matches it" in await cured(sources=[SOURCE | {"where": where}])


@pytest.mark.parametrize(
    "where", ["seen > now()", "id not in (select member_id from jobs)", "post_count > random()"]
)
async def test_a_where_that_no_index_can_hold_is_only_told_to_move(tags, doctor, where):
    await tags(0)
    text = await doctor(1, sources=[SOURCE | {"where": where}])
    assert "Move it into the check" in text and "CREATE" not in text
