"""The shapes that follow no path: own columns, positions, named counters and arrays."""

import json
from functools import partial

import pytest

from scanner.discover.reading import Reader
from scanner.discover.relations import find_relations
from scanner.discover.sample import draw
from scanner.discover.scope import read_scope
from scanner.discover.shapes import shapes_of
from scanner.discover.shapes.subject import Subject
from scanner.runner.runner import Runner
from scanner.settings import Settings
from tests.discover.random_shapes import plant_shapes
from tests.discover.scoring import Score, score
from tests.discover.steps import audited_when_taken_up, by_name, equal, only_claim


async def shapes(url, skipped=None):
    """What is found in each table. Nothing may go unexamined, unless there is a dict for it."""
    settings, found, notes = Settings(database_url=url), [], {} if skipped is None else skipped
    async with settings.database() as db:
        reader = Reader(Runner.to_the_end(settings, db))
        scope = await reader.once(partial(read_scope, schemas=[], tables=[]))
        samples = {
            n: await reader.once(partial(draw, name=n, bare=b)) for n, b in scope.needed.items()
        }
        filled = {name: sample for name, sample in samples.items() if sample.rows}
        links = (await find_relations(reader, samples, scope.foreign_keys)).links()
        for sample in filled.values():
            found += await shapes_of(Subject(reader, sample, links, samples, notes.__setitem__))
    assert skipped is not None or not notes
    return found


def confidences(found):
    return {f"{each.sample.bare}.{each.column.name}": each.confidence for each in found}


def as_claim(each):
    return {"table": each.sample.table.name, "column": each.column.name, "formula": each.formula}


async def audit(db, cli, found):
    """The keys of the rows that the entries list, by column."""
    lines = ['name = "shapes"']
    for n, each in enumerate(found):
        keys = each.keys or {f'columns."{each.column.name}"': each.formula, "where": each.where}
        keys = {"name": f"entry_{n}", "table": each.sample.table.name, **keys}
        lines += ["[[derived]]", *(f"{k} = {json.dumps(v)}" for k, v in keys.items() if v)]
    (cli.folder / "shapes.toml").write_text("\n".join(lines))
    done = await cli.use(database_url=db.url)("audit", "--json", profile="shapes.toml", code=None)
    assert done.code == bool(done.lines) and "skipped" not in done.stderr, done.stderr
    listed = {each.column.name: set() for each in found}
    for line in done.lines:
        key = "/".join(str(value) for _, value in sorted(line["key"].items()))
        listed[found[int(line["source"].removeprefix("entry_"))].column.name].add(key)
    return listed


def ids(numbers):
    return set(map(str, numbers))


def rows(count, **columns):
    """A table `things`, whose columns may each use those before them."""
    statements = [
        f"select setseed(0.5); create table things as select generate_series(1, {count}) id"
    ]
    for name, value in columns.items():
        statements += [
            f'create table wider as select *, {value} as "{name}" from things order by id',
            "drop table things; alter table wider rename to things",
        ]
    return ";".join([*statements, "alter table things add primary key (id); analyze things"])


def below(limit):
    return f"floor(random() * {limit})::integer"


async def test_own_columns_are_found_and_audit_lists_the_damaged_rows(db, cli):
    derived = {
        "lowerTitle": "lower(title)",
        "body_bytes": "octet_length(body)",
        "body_md5": "md5(body)",
        "extension": "substring(title from '[^.]+$')",
        "total": "(quantity * price - rebate)::numeric(9,2)",
        "done_percent": "case goal when 0 then 100 else 100 * quantity / goal end",
        "paid_on": "(paid_at at time zone 'UTC')::date",
        "is_paid": "paid_at is not null",
        "tag_count": "coalesce(cardinality(tags), 0)",
    }
    await db.execute(
        rows(
            1500,
            title="'Élan Noir' || id || (array['.png', '.jpeg', '.c'])[1 + id % 3]",
            body=f"repeat('é', {below(400)}) || id",
            quantity=f"1 + {below(9)}",
            price="(random() * 50)::numeric(6,2)",
            rebate=below(4),
            goal=below(20),
            paid_at="case when random() < 0.5 then now() - random() * interval '400 days' end",
            tags=f"case when random() < 0.8 then array_fill(0, array[{below(5)}]) end",
            **derived,
        )
    )
    await db.execute("""
        update things set "lowerTitle" = 'x' || id, body_bytes = body_bytes + 5,
            body_md5 = md5('x' || id),
            extension = 'gif', total = total + id, done_percent = done_percent + 9 + id,
            paid_on = paid_on - id, is_paid = not is_paid, tag_count = tag_count + 1
        where id % 4 = 0
    """)
    found = await shapes(db.url)
    assert {f.column.name: f.doubts for f in found} == {name: [] for name in derived}
    damaged = dict.fromkeys(derived, ids(range(4, 1501, 4)))
    unpaid = await db.fetch("select id from things where paid_at is null")
    damaged["paid_on"] = damaged["paid_on"] - ids(row["id"] for row in unpaid)
    assert await audit(db, cli, found) == damaged


@pytest.mark.parametrize(
    ("names", "claimed"),
    [
        (("total", "a", "b"), {"things.total": "sure"}),
        (("a", "remaining", "b"), {"things.remaining": "sure"}),
        (("total", "remaining", "paid"), {"things.remaining": "possible"}),
        (("a", "b", "c"), {"things.a": "possible"}),
    ],
)
async def test_one_column_of_a_sum_is_claimed(db, names, claimed):
    whole, one, other = names
    await db.execute(rows(200, **{one: below(90), other: below(90), whole: f"{one} + {other}"}))
    assert confidences(await shapes(db.url)) == claimed


async def test_equal_columns_permissions_and_constants_are_data(db):
    await db.execute(
        rows(
            400,
            login="md5(id::text)",
            lower_login="login",
            created_at="now() - random() * interval '90 days'",
            updated_at="created_at",
            role="(array['admin', 'guest'])[1 + id % 2]",
            is_admin="role = 'admin'",
            can_post="role <> 'guest'",
            fee=below(99),
            tax="0",
            total="fee + tax",
            stars=below(3),
            level=below(3),
            max_level=below(3),
        )
    )
    assert await shapes(db.url) == []


async def test_differences_with_a_pattern_make_a_claim_only_possible(db):
    await db.execute(
        rows(
            600,
            fee=below(900),
            tip=below(90),
            state="case when random() < 0.1 then 'void' else 'open' end",
            total="case state when 'void' then id else fee + tip end",
            sold_at="now() - random() * interval '90 days'",
            sold_on="(sold_at at time zone 'Asia/Dubai')::date",
            title="'A Title ' || id",
            slug="'a-title-' || id",
            locked_at="case when random() < 0.4 then now() end",
            locked="locked_at is not null and random() < 0.9",
        )
    )
    doubted = ("total", "sold_on", "slug", "locked")
    assert confidences(await shapes(db.url)) == {f"things.{c}": "possible" for c in doubted}


@pytest.mark.parametrize(("lists", "start", "indexed"), [(40, 1, 1), (400, 0, 1), (400, 1, 0)])
async def test_positions(db, cli, lists, start, indexed):
    await db.execute(f"""
        create table tracks (
            id serial primary key, album_id integer, "Position" integer, take_number integer,
                stars integer
        );
        insert into tracks (album_id, "Position", take_number, stars)
        select a, n - 1 + {start}, n, abs(hashint4(a * 9 + n)) % 6
        from generate_series(1, {lists}) a, generate_series(1, 6) n order by a, n;
        insert into tracks (album_id, "Position") values (null, 7), (1, null);
        delete from tracks where id in (11, 23);
        update tracks set "Position" = "Position" - 1 where id = 36;
        {"create index on tracks (album_id);" * indexed}
    """)
    found = await shapes(db.url)
    assert confidences(found) == {"tracks.Position": "sure", "tracks.take_number": "possible"}
    assert await audit(db, cli, found) == {
        "Position": ids([12, 24, 36]),
        "take_number": ids([12, 24]),
    }


async def test_lists_that_only_have_gaps_are_not_sure(db):
    await db.execute(
        rows(600, board_id=below(60), position="row_number() over (partition by board_id)")
    )
    await db.execute("delete from things where position = 2 and board_id < 5")
    assert confidences(await shapes(db.url)) == {"things.position": "possible"}


async def test_a_list_may_be_divided_by_a_second_column(db, cli):
    await db.execute(
        rows(
            600,
            board_id=below(40),
            lane="case when random() < 0.95 then 'open' else 'done' end",
            position="row_number() over (partition by board_id, lane order by random())",
        )
    )
    (found,) = await shapes(db.url)
    assert found.keys["together"] == ["board_id", "lane"]
    before = await db.fetch("select id from things order by board_id, lane, position")
    await db.execute("update things set position = position * 2 where board_id = 3")
    assert (await audit(db, cli, [found]))["position"]
    await cli("install", profile="shapes.toml")
    await cli("sweep", profile="shapes.toml")
    assert not await db.fetch(f"select from things where position <> ({found.formula})")
    assert await db.fetch("select id from things order by board_id, lane, position") == before


async def test_named_counters(db, cli):
    await db.execute("""
        create table shops (id integer primary key);
        create table sales (id serial primary key, shop_id integer, cents integer);
        create index on sales (shop_id);
        create table meters (
            id serial primary key, owner_type text, owner_id bigint, name text,
                value bigint not null,
            unique (owner_type, owner_id, name)
        );
        insert into shops select generate_series(1, 120);
        insert into sales (shop_id, cents) select 1 + abs(hashint4(n)) % 121,
            abs(hashint4(-n)) % 900
        from generate_series(1, 900) n;
        insert into meters (owner_type, owner_id, name, value)
        select 'Shop', shop_id, 'sales', count(*) from sales
            where shop_id <= 120 group by 2 union all
        select 'Shop', shop_id, 'it''s takings', sum(cents) from sales
            where shop_id <= 120 group by 2
        union all select 'Shop', id, 'visits', abs(hashint4(id * 7)) % 15 from shops
        union all select null, null, 'mails', 77;
        update meters set value = value + 2 where owner_id in (5, 6) and name = 'sales';
        delete from meters where owner_id = 9;
    """)
    found = await shapes(db.url)
    assert [each.confidence for each in found] == ["sure", "sure"]
    damaged = {"sales/5/Shop", "sales/6/Shop", "sales/9/Shop", "it's takings/9/Shop"}
    assert await audit(db, cli, found) == {"value": damaged}


async def test_totals_of_whole_tables_are_only_possible(db, cli):
    await db.execute("""
        create table books (id integer primary key, lent boolean not null);
        insert into books select n, n % 3 = 0 from generate_series(1, 90) n;
        create table figures (name text primary key, value bigint);
        insert into figures values ('books', 90), ('lent_books', 30), ('max_books', 90),
            ('mails', 4);
        create table site_stats (book_count integer, visit_count integer);
        insert into site_stats values (90, 90);
        create table plans (id integer primary key, books integer);
        insert into plans values (1, 500);
    """)
    found = await shapes(db.url)
    assert [each.where for each in found] == ["name = 'books'", "name = 'lent_books'", None]
    assert confidences(found) == {"figures.value": "possible", "site_stats.book_count": "possible"}
    await db.execute("update figures set value = 1 where name <> 'books'")
    assert await audit(db, cli, found) == {"value": {"lent_books"}, "book_count": set()}


SPICES = """
    create table spices (id integer primary key, name varchar(20) unique, hot boolean,
        dish_count int);
    create table dishes (id integer primary key, spices text[], hot_count integer);
    insert into spices select n, 's' || n, n % 3 = 0 from generate_series(1, 100) n;
    insert into dishes select n, array(
        select distinct 's' || 1 + abs(hashint4(n * 9 + k)) % 100 from generate_series(0, n % 5) k
    ) from generate_series(1, 500) n;
    update spices set dish_count = (select count(*) from dishes where name = any(dishes.spices));
    update dishes set hot_count = (select count(*) from spices
        where name = any(dishes.spices) and hot);
"""


async def test_counts_over_an_array(db, cli):
    await db.execute(SPICES)
    await db.execute("update spices set dish_count = 0 where id % 4 = 0")
    await db.execute("update dishes set hot_count = hot_count + 1 where id % 50 = 0")
    found = await shapes(db.url)
    assert confidences(found) == {"spices.dish_count": "sure", "dishes.hot_count": "sure"}
    damaged = {"dish_count": ids(range(4, 101, 4)), "hot_count": ids(range(50, 501, 50))}
    assert await audit(db, cli, found) == damaged


async def test_a_shape_that_cannot_be_read_is_named_and_the_others_go_on(db):
    await db.execute(SPICES)
    await db.execute("insert into dishes select n, '{}', 0 from generate_series(501, 40000) n")
    await db.execute(
        "alter table spices add upper_name text; update spices set upper_name = upper(name)"
    )
    found = await shapes(db.url, skipped := {})
    assert confidences(found)["spices.upper_name"] == "sure"
    (reason,) = skipped.values()
    await db.execute(reason.partition(": ")[2])
    assert confidences(await shapes(db.url))["spices.dish_count"] == "sure"


async def test_random_tables(databases):
    total = Score()
    for seed in (1, 2):
        db = await databases.create()
        planted = await plant_shapes(db.connection, seed)
        found = await shapes(db.url)
        total += await score(db.connection, planted, map(as_claim, found))
        sure = [as_claim(each) for each in found if not each.doubts]
        assert not (await score(db.connection, planted, sure)).false
    assert total.found_share >= 0.85, total.mistakes()
    again = await shapes(db.url)
    assert [(f.formula, f.agreed, f.doubts) for f in again] == [
        (f.formula, f.agreed, f.doubts) for f in found
    ]


@pytest.mark.parametrize(("order", "found"), [("md5(id::text)", True), ("id", False)])
async def test_a_whole_table_that_is_one_list(db, scanner, order, found):
    await db.execute(f"""
        create table menus (id integer primary key, sort_order integer);
        insert into menus select id, row_number() over (order by {order})
        from generate_series(1, 30) id;
        analyze
    """)
    claims = by_name(await scanner("discover", "--json"))
    assert [claim["confidence"] for claim in claims.values()] == ["possible"] * found
    for claim in claims.values():
        assert await equal(db, claim, "sort_order")


@pytest.mark.parametrize(("zone", "confidence"), [("UTC", "sure"), ("Europe/Berlin", "possible")])
async def test_a_part_of_a_time_that_another_zone_explains(db, scanner, zone, confidence):
    local = f"at at time zone '{zone}'"
    await db.execute(f"""
        create table visits as
        select n as id, at, extract(week from {local})::integer as week,
            extract(isodow from {local})::integer as weekday
        from generate_series(1, 900) n,
            to_timestamp(1.7e9 + abs(hashint4(n)) % 60000000) at;
        alter table visits add primary key (id);
        update visits set week = 1 + (week + 20) % 50 where id = 5;
        analyze
    """)
    found = by_name(await scanner("discover", "--json"))
    assert {name: line["confidence"] for name, line in found.items()} == {
        "public.visits.week": confidence,
        "public.visits.weekday": confidence,
    }


async def test_a_type_that_follows_from_the_prefix_of_an_id(db, scanner):
    await db.execute("""
        create table labels (id integer primary key, thing_id text, thing_type text);
        insert into labels
        select n, (array['cus', '{it''s}', 'inv'])[k] || '_' || md5(n::text),
            (array['buyer', 'odd {0}', 'bill'])[case when n = 7 then 1 + k % 3 else k end]
        from generate_series(1, 200) n, lateral (select 1 + abs(hashint4(n)) % 3) its (k);
    """)
    claim = await only_claim(db, scanner, "public.labels.thing_type")
    assert (claim["differed"], claim["confidence"]) == (1, "possible")
    wrong = f"select array_agg(id) from labels where thing_type <> {claim['formula']}"
    assert await db.fetchval(wrong) == [7]


@pytest.mark.parametrize(
    ("columns", "derived"),
    [(("km_out", "km_in", "km"), "km"), (("parked", "capacity", "free_slots"), "free_slots")],
)
async def test_names_say_which_of_three_is_the_difference(db, scanner, columns, derived):
    part, whole, rest = columns
    await db.execute(f"""
        create table things (id integer primary key, {rest} int, {part} int, {whole} int);
        insert into things select n, b, a, a + b
        from generate_series(1, 200) n, abs(hashint4(n) % 9000) a, abs(hashint4(-n) % 900) b;
    """)
    claim = await only_claim(db, scanner, f"public.things.{derived}")
    assert (claim["formula"], claim["confidence"]) == (f"{whole} - {part}", "possible")


async def test_a_prefix_that_the_sample_lacks_is_left_alone(db, scanner):
    await db.execute("""
        create table labels (id integer primary key, thing_id text, thing_type text);
        insert into labels
        select n, (array['cus', 'inv'])[k] || '_' || md5(n::text), (array['buyer', 'bill'])[k]
        from generate_series(1, 3000) n, lateral (select 1 + abs(hashint4(n)) % 2) its (k);
    """)
    await scanner("discover", "-o", "found.toml")
    await db.execute("insert into labels values (-1, 'van_1', 'van'), (-2, 'inv_1', 'buyer')")
    assert await audited_when_taken_up(scanner) == [{"id": "-2"}]


async def test_a_division_that_always_comes_out_even_is_a_product(db, scanner):
    columns = {"pieces": f"1 + {below(9)}", "price_per_piece": f"100 + {below(900)}"}
    await db.execute(rows(200, **columns, price="pieces * price_per_piece"))
    assert await equal(db, await only_claim(db, scanner, "public.things.price"), "price")


async def test_what_is_taken_from_a_result_is_not_sure(db, scanner):
    columns = {"pieces": f"1 + {below(9)}", "fee": f"100 + {below(900)}", "discount": below(90)}
    await db.execute(rows(200, **columns, final_fee="pieces * fee - discount"))
    await db.execute("alter table things rename discount to total_discount")
    found = by_name(await scanner("discover", "--json"))
    assert found["public.things.total_discount"]["confidence"] == "possible"


async def test_a_text_with_a_mark_before_it(db, scanner):
    await db.execute(rows(200, docket="left(md5(id::text), 4 + id % 5)", name="'#' || docket"))
    assert await equal(db, await only_claim(db, scanner, "public.things.name"), "name")
