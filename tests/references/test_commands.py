"""References, through the commands and the Python API."""

import asyncio
import re
from pathlib import Path

import pytest

import scanner
from tests.references.blog import (
    BLOG,
    DELETE,
    EVERYTHING,
    IDS,
    NULLIFY,
    REPORT,
    move_posts_elsewhere,
)
from tests.support.waiting import until

HOW_TO = (Path(__file__).parents[2] / "docs/how-to/references.md").read_text()


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", HOW_TO, re.DOTALL)


async def test_the_how_to_works_as_written(shop, db):
    await db.execute(blocks("sql")[0])
    shop.path.write_text(blocks("toml")[0].replace("orphans =", 'settle = "50ms"\norphans ='))
    before = await shop.rows(EVERYTHING)
    assert (await shop("audit", code=1)).stdout == blocks("text")[0]
    assert "FOREIGN KEY" not in (await shop("doctor")).stdout
    install, sweep, undo = (line.split("#")[0].split()[1:] for line in blocks("sh")[0].splitlines())
    await shop(*install)
    await shop(*sweep)
    assert await shop.rows(EVERYTHING) == [(10, 1, 1), (12, 1, None), (13, None, None)]
    assert [source["standing"] for source in (await shop.status())["sources"]] == ["right"] * 2
    advice = (await shop("doctor")).stdout
    assert all(line in advice for line in blocks("sql")[1].splitlines())
    await shop(*undo)
    assert await shop.rows(EVERYTHING) == before

    await db.execute(f"delete from comments where id = 11; {blocks('sql')[1]}")
    assert "comments_post_id_fkey already keeps" in (await shop("doctor")).stdout


async def test_by_default_orphans_are_only_reported(shop, db):
    await shop.open(BLOG, references=[REPORT])
    first, _ = await shop.findings()
    assert first == {
        "profile": "shop",
        "source": "comments_post_id",
        "owner": "7",
        "kind": "extra",
        "key": {"id": "2"},
        "stored": {"post_id": "7"},
        "expected": {},
    }
    assert await shop.findings("--owner", 7) == [first]
    assert "only reported" in (await shop("sweep", code=1)).stdout
    assert "nothing to write" in (await shop("plan", "-o", shop.path.with_name("plan"))).stdout
    assert await db.column(IDS) == [1, 2, 3, 4]


@pytest.mark.parametrize("entry", [DELETE, NULLIFY])
async def test_a_plan_spares_a_row_whose_parent_is_back(shop, db, entry):
    await shop.open(BLOG, references=[entry | {"action": "report"}])
    before, plan = await shop.rows(EVERYTHING), shop.path.with_name("plan.jsonl")
    assert "has 2 rows" in (await shop("plan", "-o", plan)).stdout
    await db.execute("insert into posts values (8)")
    await shop("apply", plan)
    assert await db.column("select post_id from comments where post_id > 0 order by 1") == [1, 8]
    await shop("undo", "--plan", plan)
    assert await shop.rows(EVERYTHING) == before


async def test_the_python_api(shop, db):
    await shop.open(BLOG, references=[DELETE])
    found = await asyncio.to_thread(lambda: list(scanner.audit(db.url, shop.path)))
    assert [finding.stored for finding in found] == [{"post_id": "7"}, {"post_id": "8"}]
    assert (await asyncio.to_thread(scanner.sweep, db.url, shop.path)).written == 2


async def test_a_request_and_a_watch_go_by_the_parent(shop, db):
    await shop.open(BLOG, references=[DELETE | {"watch": {"posts": "id", "comments": "post_id"}}])
    await shop("request", "--source", "comments_post_id", 7)
    assert await db.column(IDS) == [1, 3, 4]
    await shop("sweep")
    sweeps = await db.column("select sweep from scanner.cursors")
    await shop.cli.daemon()
    await db.execute("delete from posts where id = 1; insert into comments values (5, 9), (6, 2)")
    await until(lambda: db.fetchval("select count(*) = 2 from comments"))
    assert await db.column(IDS) == [4, 6]
    assert await db.column("select sweep from scanner.cursors") == sweeps


async def test_orphans_can_be_handed_to_a_repair(shop, db):
    repair = {"sql": "insert into posts select owner from request on conflict do nothing"}
    await shop.open(BLOG, references=[REPORT | {"action": "request"}], repair=repair)
    await shop("sweep")
    assert await db.column("select id from posts order by 1") == [1, 2, 7, 8]


async def test_a_careful_reference_stops_before_it_empties_a_table(shop, db):
    more = "insert into comments select n, 1 from generate_series(5, 50) n; truncate posts"
    await shop.open(BLOG + more, references=[REPORT | {"orphans": "Delete", "settle": "50ms"}])
    assert "would have deleted rows from public.comments" in (await shop("sweep", code=1)).stdout
    assert len(await db.column(IDS)) == 50


async def test_orphans_of_orphans_go_in_order_and_come_back(shop, db):
    schema = """
    alter table comments add reply_to integer;
    insert into comments select n, 1, '', n + 1 from generate_series(10, 21) n;
    insert into comments values (22, 1, '', 2), (30, 1, '', 31), (31, 1, '', 30)
    """
    replies = DELETE | {"column": "reply_to", "to": "comments"}
    await shop.open(BLOG + schema, references=[replies, DELETE])
    before = await shop.rows(EVERYTHING)
    await shop("sweep", "--until-clean")
    assert await db.column(IDS) == [1, 4, 30, 31]
    order = await db.column("select (key ->> 'id')::integer from scanner.journal order by id")
    assert order[2:] == list(range(22, 9, -1))
    await shop("undo", "--all", "--since", "1h")
    assert await shop.rows(EVERYTHING) == before


async def test_the_parent_decides_what_is_equal(shop, db):
    schema = """
    create extension citext;
    create table "Users" (id integer primary key, "E mail" citext unique);
    create table notes (id integer primary key, kind text, "Target" text);
    insert into "Users" values (7, 'A@b');
    insert into notes values (1, 'id', '007'), (2, 'id', '8'), (3, 'mail', 'a@B'), (4, 'mail', 'c')
    """
    notes = DELETE | {"table": "NOTES", "column": '"Target"', "to": '"Users"'}
    by_mail = notes | {"name": "mail", "where": "kind = 'mail'", "to_column": '"E mail"'}
    await shop.open(schema, references=[notes | {"where": "kind = 'id'"}, by_mail])
    await shop("sweep")
    assert await db.column("select id from notes order by 1") == [1, 3]
    await db.execute("insert into notes values (5, 'id', 'junk')")
    assert "skipped" in (await shop("sweep", code=1)).stdout
    assert await db.column("select id from notes order by 1") == [1, 3, 5]


async def test_a_foreign_parent_is_asked_once_for_a_pages_values(shop, db):
    await db.execute(BLOG + "update posts set deleted_at = now() where id = 1")
    await move_posts_elsewhere(db)
    shop.declare(references=[DELETE | {"to_column": "id", "to_where": "deleted_at is null"}])
    plan = await db.column(f"explain verbose {(await shop('sql')).stdout}")
    (remote,) = [line for line in plan if "Remote SQL" in line]
    assert "id = ANY" in remote
    await db.execute("insert into comments values (5, 2)")
    for command in ("doctor", "install"):
        await shop(command)
    await shop("request", 7)
    assert await db.column(IDS) == [1, 3, 4, 5]
    await shop("sweep")
    assert await db.column(IDS) == [4, 5]


async def test_large_pages_find_what_small_ones_do(shop):
    more = """
    insert into posts select n from generate_series(10, 500) n where n % 100 <> 0;
    insert into comments select n, 10 + n % 491 from generate_series(5, 5000) n; analyze
    """
    await shop.open(BLOG + more, references=[REPORT])
    found = await shop.findings("--page-size", 1500)
    orphans = "select id::text from comments where post_id not in (select id from posts)"
    assert {finding["key"]["id"] for finding in found} == set(await shop.db.column(orphans))
    assert len(found) > 50


async def test_each_tenant_has_its_own_parents(shop, db):
    for tenant in ("t_a", "t_b"):
        await db.execute(f"create schema {tenant}; set search_path = {tenant}; {BLOG}")
    await db.execute("reset search_path; insert into t_b.posts values (7)")
    shop.declare(references=[DELETE], schemas="t_*")
    await shop("install")
    await shop("sweep")
    assert await db.column("select id from t_a.comments order by 1") == [1, 4]
    assert await db.column("select id from t_b.comments order by 1") == [1, 2, 4]

    await db.execute("drop table t_b.posts; create table public.posts (id integer primary key)")
    await shop("sweep", code=1)
    assert await db.column("select id from t_b.comments order by 1") == [1, 2, 4]


async def test_doctor_names_indexes_and_triggers(shop):
    schema = """
    create table posts as select n as id from generate_series(1, 20000) n;
    create table comments (id integer primary key, post_id integer);
    insert into comments select id, id from posts;
    create function nothing() returns trigger language plpgsql as 'begin return old; end';
    create trigger tidy after delete on comments for each row execute function nothing();
    analyze
    """
    await shop.open(schema, references=[DELETE | {"to_column": "id"}])
    advice = (await shop("doctor", code=None)).stdout
    assert "CREATE INDEX CONCURRENTLY ON public.posts (id);" in advice
    assert "CREATE INDEX CONCURRENTLY ON public.comments (post_id);" in advice
    assert "sets off the trigger tidy" in advice
    assert "FOREIGN KEY" not in advice  # which needs a unique index
