"""Rules, through the commands."""

import asyncio
import re
from decimal import Decimal
from pathlib import Path

import pytest

import scanner
from scanner.errors import ProfileError
from scanner.lanes.sample import SampleLane
from scanner.profile.loading import load_profile
from tests.declared.shop import write_profile
from tests.engine.steps import visit
from tests.support.waiting import until

LINES = """
create table lines (doc integer, amount numeric, note text, extra json);
insert into lines select doc, n from generate_series(1, 60) doc, unnest('{5,-5}'::int[]) n;
insert into lines values (7, 1), (40, -2), (null, 9);
"""
INDEXED = f"{LINES} create index on lines (doc);"
BALANCED = {"name": "balanced", "table": "lines", "together": "doc", "require": "sum(amount) = 0"}
ASKING = BALANCED | {"action": "request", "show": {"off": "sum(amount)"}}
BOOKING = """
insert into lines select owner, -(metadata #>> '{detail,off}')::numeric, 'correction' from request
"""
USERS = """
create table users (id integer primary key, email text, joined timestamptz);
insert into users select n, n || '@example.org' from generate_series(1, 20) n;
"""
ONCE = {"table": "users", "together": "lower(email)", "require": "count(*) = 1"}


async def standing(shop):
    return [source["standing"] for source in (await shop.status())["sources"]]


async def owners(shop, *arguments):
    return [finding["owner"] for finding in await shop.findings(*arguments)]


async def test_the_worked_example_of_the_manual(shop):
    page = (Path(__file__).parents[2] / "docs/how-to/rules.md").read_text()
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL))
    await shop.db.execute(blocks["sql"])
    shop.path.write_text(blocks["toml"].replace("careful = true", ""))
    assert "rules." not in (await shop("doctor")).stdout
    assert (await shop("audit", code=1)).stdout == blocks["text"]
    await shop("install")
    await shop("sweep", code=1)
    assert await standing(shop) == ["wrong"] * 3
    await shop.db.execute(
        "insert into ledger_lines values (2, -0.5); delete from users where id = 2;"
        "update bookings set ends_at = null where id = 2"
    )
    await shop("sweep")
    assert await standing(shop) == ["right"] * 3


async def test_a_rule_answers_each_command_that_takes_a_source(shop):
    await shop.open(INDEXED, rules=[BALANCED])
    only = "--source", "balanced"
    assert await shop.findings(*only, "--owner", "007", "--owner", "8") == [
        {"profile": "shop", "source": "balanced", "owner": "7", "detail": {"rows": 3}}
    ]
    assert len(await shop.db.fetch((await shop("sql", *only)).stdout)) == 2
    assert "it is a rule, which writes nothing" in (await shop("plan", "-o", "p", *only)).stdout
    assert "writes nothing" in (await shop("undo", *only, "--since", "1h", code=2)).stderr
    assert "for 1 owner" in (await shop("request", *only, "7", "8", code=1)).stdout
    await shop.db.execute("insert into lines values (7, -1)")
    await shop("request", "7")
    await shop("pause", *only)
    assert "paused" in (await shop("sweep", code=1)).stdout
    await shop("forget", *only, "--yes")
    assert await shop.rows("select source from scanner.cursors") == []


async def test_python_gets_a_rules_findings(shop):
    await shop.open(INDEXED, rules=[BALANCED | {"show": "sum(amount) / 2.0"}])
    found = await asyncio.to_thread(lambda: list(scanner.audit(shop.db.url, shop.path, owners=[7])))
    assert found == [
        scanner.Finding("shop", "balanced", "7", detail={"sum(amount) / 2.0": Decimal("0.5")})
    ]
    assert (await asyncio.to_thread(scanner.sweep, shop.db.url, shop.path)).reported == 2


@pytest.mark.parametrize("careful", [False, True])
async def test_a_requested_repair_is_rehearsed_made_and_verified(shop, careful):
    rule = ASKING | ({"careful": True, "settle": "20ms"} if careful else {})
    await shop.open(INDEXED, rules=[rule], repair={"sql": BOOKING})
    await shop("rehearse")
    assert await owners(shop) == ["7", "40"]
    assert "2 healed, 0 unhealed" in (await shop("sweep", "--verify")).stdout
    corrections = "select doc, amount from lines where note = 'correction' order by 1"
    assert await shop.rows(corrections) == [(7, -1), (40, 2)]
    assert sorted(entry["owner"] for entry in await shop.history()) == ["40", "7"]
    assert await standing(shop) == ["right"]


async def test_a_repair_that_leaves_the_rule_broken_is_unhealed(shop):
    repair = {"sql": "update lines set note = 'seen' from request where doc = owner"}
    await shop.open(INDEXED, rules=[ASKING], repair=repair | {"verify_within": "50ms"})
    assert "0 healed, 2 unhealed" in (await shop("sweep", "--verify", code=1)).stdout
    assert await standing(shop) == ["wrong"]


@pytest.mark.parametrize("schema", [LINES, INDEXED], ids=["unindexed", "indexed"])
async def test_a_careful_fuse_counts_groups_and_stops_before_the_first_request(shop, schema):
    rule = ASKING | {"careful": True, "settle": "20ms"}
    await shop.open(schema, rules=[rule], repair={"sql": BOOKING})
    # A third of the groups, which is under a quarter of the rows.
    await shop.db.execute("insert into lines select generate_series(41, 58), 1")
    assert "fuse" in (await shop("sweep", code=1)).stdout
    assert await shop.rows("select doc from lines where note = 'correction'") == []


async def test_a_large_tables_new_rule_is_accepted_by_a_sample(shop, engines):
    rows = "insert into lines select generate_series(100, 12000), 0; analyze lines"
    rule = ASKING | {"together": "doc + 0", "careful": True, "settle": "20ms"}
    schema = f"{LINES} create index on lines ((doc + 0)); {rows}"
    await shop.open(schema, rules=[rule], repair={"sql": BOOKING})
    engine = await engines.open(shop.db, shop.path)
    await visit(engine, 50)
    sample = SampleLane(engine.database, engine.binding)
    for _ in range(2):  # the first page chooses the windows, and the second checks them
        await sample.work(lambda _: 10_000, None)
    assert await shop.db.fetchval("select accepted from scanner.fuses")
    assert await shop.db.fetchval("select sweep from scanner.cursors") == 0


async def test_a_group_that_is_only_half_written_is_no_finding(shop):
    await shop.open(INDEXED, rules=[BALANCED | {"settle": "1s"}])
    sweep = asyncio.create_task(shop("sweep", code=1))
    await until(lambda: shop.db.fetchval("select count(*) = 2 from scanner.rechecks"))
    await shop.db.execute("insert into lines values (7, -1)")
    assert "for 1 owner" in (await sweep).stdout


async def test_a_watch_finds_the_group_of_an_expression_and_names_the_cause(shop):
    rule = ONCE | {"watch": {"users": "email"}, "causes": True, "every": "1h"}
    await shop.open(USERS, rules=[rule])
    await shop("sweep")
    await shop.cli.daemon()
    await shop.db.execute("insert into users values (99, '3@EXAMPLE.org')")
    reported = "select array_agg(owner_id) from scanner.marks where reported"
    assert await until(lambda: shop.db.fetchval(reported)) == ["3@example.org"]
    assert "insert into users" in (await shop("causes", "--source", "users")).stdout
    await shop.db.execute("delete from users where id = 99")
    await until(lambda: shop.db.fetchval(f"select ({reported}) is null"))
    assert await standing(shop) == ["right"]


async def test_without_an_index_a_sweep_reads_the_table_a_few_times(shop):
    # The table has no statistics, so only counting can tell its size.
    await shop.db.execute(
        "create table wide as select n / 2 as doc, n % 2 * 2 - 1 + (n % 5000 = 0)::int as amount "
        "from generate_series(2, 40001) n"
    )
    scans = "select seq_scan from pg_stat_user_tables where relname = 'wide'"
    others = "select count(*) = 1 from pg_stat_activity where datname = current_database()"
    shop.declare(rules=[BALANCED | {"table": "wide"}])
    assert len(await shop.findings()) == 8
    await until(lambda: shop.db.fetchval(others))
    assert await until(lambda: shop.db.fetchval(scans)) <= 10


async def test_a_group_that_breaks_the_check_is_skipped_and_the_rest_are_judged(shop):
    await shop.db.execute(INDEXED)
    shop.declare(rules=[BALANCED | {"require": "sum(amount / (doc - 20)) = 0"}])
    done = await shop("audit", "--json", code=1)
    assert [line["owner"] for line in done.lines] == ["7", "40"]
    assert "1 rows skipped" in done.stderr


async def test_rows_with_no_key_are_shown_whole_and_twins_are_one_finding(shop):
    await shop.db.execute(f"{LINES} insert into lines values (null, 9)")
    shop.declare(rules=[{"table": "lines", "require": "doc is not null"}])
    (finding,) = await shop.findings()
    assert finding["detail"] == {"doc": None, "amount": 9, "note": None, "extra": None}


async def test_a_rule_runs_in_its_time_zone_and_in_each_tenant(shop):
    for tenant, second in (("t_a", "2030-01-02 01:00+00"), ("t_b", "2030-01-01 01:00+00")):
        await shop.db.execute(
            f"create schema {tenant}; create table {tenant}.visits (who int, at timestamptz);"
            f"insert into {tenant}.visits values (1, '2030-01-01 23:00+00'), (1, '{second}')"
        )
    rule = {"table": "visits", "together": "who, at::date", "require": "count(*) = 1"}
    shop.declare(rules=[rule], schemas="t_*", time_zone="Asia/Tokyo")
    (finding,) = await shop.findings("--owner", '[1, "2030-1-2"]')
    assert (finding["schema"], finding["owner"]) == ("t_a", '["1", "2030-01-02"]')
    await shop("install")
    assert "t_a" in (await shop("sweep", code=1)).stdout


async def test_doctor_names_the_index_the_rounding_and_the_zone(shop):
    await shop.db.execute(USERS)
    daily = {"name": "daily", "together": "joined::date", "require": "sum(id::real) = 1"}
    shop.declare(rules=[ONCE, ONCE | daily])
    said = (await shop("doctor", code=None)).stdout
    for words in ("floating-point", "depends on the time zone", "No index can hold joined::date"):
        assert words in said
    await shop.db.execute(re.search(r"Run: (CREATE INDEX.*)", said)[1])
    assert "rules.users" not in (await shop("doctor", code=None)).stdout


async def test_the_grants_that_doctor_lists_are_enough(shop):
    role = f"reader_{shop.db.name}"
    await shop.db.execute(f"{INDEXED} create role {role} login password 'reader'")
    shop.declare(rules=[BALANCED | {"settle": "1ms"}])
    url = re.sub("//.*@", f"//{role}:reader@", shop.db.url)
    said = (await shop("doctor", code=None, database_url=url)).stdout
    await shop.db.execute("".join(re.findall(r"GRANT .*;", said)))
    assert "2 findings" in (await shop("audit", code=1, database_url=url)).stderr


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"require": None}, "rules.balanced.require: is required"),
        ({"requires": "true"}, "unknown key; did you mean require?"),
        ({"action": "write"}, "rules.balanced.action: must be .* a rule writes nothing"),
        ({"action": "Request"}, r"rules.balanced: action = .request. needs a \[repair\]"),
        ({"together": []}, "together: is empty"),
        ({"together": "lower(note"}, "together: has an unclosed"),
        ({"key": "doc"}, "remove `key`"),
        ({"show": 3}, "show: must be SQL"),
    ],
)
def test_a_mistake_in_the_file_names_its_key(tmp_path, keys, message):
    with pytest.raises(ProfileError, match=message):
        load_profile(write_profile(tmp_path / "shop.toml", rules=[BALANCED | keys]))


async def test_a_rule_that_does_not_fit_the_database_names_its_key_and_the_cure(shop):
    mistakes = [
        ({"together": "docs"}, "together: .* has no column docs; did you mean doc"),
        ({"together": "1"}, "together: 1 is the same for every row"),
        ({"together": "(doc, note)"}, "together: .* is several values: list them"),
        ({"together": "extra"}, "together: .* as in extra::text"),
        ({"together": None}, "require: .* Say which rows belong together"),
        ({"require": "amount > 0"}, "require: .* use aggregates"),
        ({"require": "sum(amount)"}, "require: must be true or false"),
        ({"require": "rank() over (order by doc) > 0"}, "require: a window function"),
        ({"where": "sum(amount) > 0"}, "where: .* has an aggregate"),
        ({"show": {"n": "note"}}, "show.n: .* use aggregates"),
        ({"owner": "note"}, "owner: .* add it to `together`"),
        ({"together": "doc, note", "watch": {"lines": "doc"}}, "watch: .* as `owner`"),
        ({"together": "doc / 2", "watch": {"lines": "doc"}}, "watch: .* generated column"),
        ({"together": "note", "action": "request"}, r"owner: note is text, and the \[repair\]"),
        ({"together": None, "require": "true", "action": "request"}, "action .* as `owner`"),
        ({"require": "nextval('counter') > 0"}, "a rule must only read"),
    ]
    await shop.db.execute(f"{INDEXED} {USERS} create sequence counter")
    rules = [BALANCED | keys | {"name": f"r{n}"} for n, (keys, _) in enumerate(mistakes)]
    shop.declare(rules=rules, owners={"table": "users"}, repair={"sql": BOOKING})
    said = (await shop("audit", code=2)).stderr
    for n, (_, message) in enumerate(mistakes):
        assert re.search(rf"rules\.r{n}: {message}", said), message
