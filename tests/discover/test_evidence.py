"""What `discover` claims from the data, and what it declines to."""

import tomllib

import pytest

from tests.discover.steps import COUNT, audited, by_name, comments, equal, family, said

SUM = "select sum(cents) from posts where member_id = members.id"


async def test_a_drifted_count_gives_a_profile_that_only_reports(db, scanner, tmp_path):
    await db.execute(family() + "update members set post_count = post_count + 1 where id % 10 = 0")
    done = await scanner("discover", "--json", "-o", "found.toml")
    (claim,) = done.lines
    assert (claim["table"], claim["column"]) == ("public.members", "post_count")
    assert await equal(db, claim, COUNT)
    assert claim["agreed"] > 5 * claim["differed"] > 0
    assert claim["agreed"] + claim["differed"] <= claim["sampled"] <= 300
    assert "post_count" in done.stderr and "%" in done.stderr

    text = (tmp_path / "found.toml").read_text()
    assert tomllib.loads((await scanner("discover")).stdout) == tomllib.loads(text)
    (entry,) = tomllib.loads(text)["derived"]
    assert entry["action"] == "report" and "watch" not in entry
    assert all(word in comments(text) for word in ("agreed", "differed", "sampled"))
    assert "\n# watch = true" in text and claim["confidence"] == "sure"

    await scanner("doctor", profile="found.toml")
    assert await audited(db, scanner, "found.toml", [claim]) == 30
    await scanner("install", profile="found.toml")
    await scanner("sweep", profile="found.toml", code=1)
    assert await db.fetchval("select count(*) from scanner.journal") == 0


async def test_null_or_zero_for_no_children_comes_from_the_data(db, scanner):
    formulas = {
        "post_count": COUNT,
        "a": f"nullif(({COUNT}), 0)",
        "b": SUM,
        "c": f"coalesce(({SUM}), 0)",
    }
    await db.execute(family() + "alter table members add a integer, add b bigint, add c bigint")
    for column, formula in formulas.items():
        await db.execute(f"update members set {column} = ({formula})")
    done = await scanner("discover", "--json", "-o", "found.toml")
    assert {claim["column"] for claim in done.lines} == set(formulas)
    for claim in done.lines:
        assert await equal(db, claim, formulas[claim["column"]]), claim
    assert await audited(db, scanner, "found.toml", done.lines) == 0


async def test_a_formula_that_the_data_cannot_rule_out_is_named(db, scanner, tmp_path):
    await db.execute(f"""{family()}
        alter table posts add gross integer; update posts set gross = cents;
        alter table members add total_gross bigint; update members set total_gross = ({SUM})
    """)
    done = await scanner("discover", "--json", "-o", "found.toml")
    claim = by_name(done)["public.members.total_gross"]
    assert "gross" in claim["formula"] and "cents" not in claim["formula"]
    assert any("cents" in formula for formula in claim["alternatives"])
    for formula in claim["alternatives"]:
        assert await equal(db, claim, formula)
    assert "cents" in comments((tmp_path / "found.toml").read_text())


async def test_a_thin_sample_claims_nothing_and_says_so(db, scanner):
    await db.execute(family(rows=3))
    done = await scanner("discover", "--json")
    assert done.lines == []
    assert any("members.post_count" in line for line in said(done, "too few rows to tell:"))


async def test_rows_without_children_prove_nothing(db, scanner):
    await db.execute(f"""{family()}
        delete from posts where member_id > 2; update members set post_count = ({COUNT}); analyze
    """)
    assert (await scanner("discover", "--json")).lines == []


async def test_a_column_that_looks_derived_and_is_not_is_in_the_closing_comment(db, scanner):
    await db.execute(f"""{family()}
        alter table members add views_count integer;
        update members set views_count = abs(hashint4(id + 1000)) % 7
    """)
    settings, _, closing = (await scanner("discover")).stdout.partition("views_count")
    assert closing and "views_count" not in str(tomllib.loads(f"{settings}views_count{closing}"))
    assert "post_count" in str(tomllib.loads(settings)) and tomllib.loads(f"#{closing}") == {}


@pytest.mark.parametrize("drifted", ["id <= 5000", "id > 45000"])
async def test_drift_at_one_end_of_a_large_table_is_seen(db, scanner, drifted):
    await db.execute(f"""
        create table members (id integer primary key, post_count integer);
        insert into members
        select id, abs(hashint4(id)) % 4 + ({drifted})::integer from generate_series(1, 50000) id;
        create table posts as select id as member_id
        from members, generate_series(1, abs(hashint4(id)) % 4);
        create index on posts (member_id); analyze members, posts
    """)
    (claim,) = by_name(await scanner("discover", "--json")).values()
    assert 0.03 < claim["differed"] / (claim["agreed"] + claim["differed"]) < 0.25
    assert claim["sampled"] < 25_000


async def test_a_formula_that_fits_a_few_large_families_far_better_is_not_claimed(db, scanner):
    """A line's highest price is its list price only if some of its units had no discount."""
    await db.execute("""
        create table lines (id integer primary key, list_price integer);
        create table prices (id serial primary key, line_id int references lines, price int);
        insert into lines select n, 100 + abs(hashint4(n)) % 900 from generate_series(1, 400) n;
        insert into prices (line_id, price)
        select id, list_price - 9 * (id <= 40 or id % 4 = 0)::integer from lines;
        insert into prices (line_id, price) select id, list_price from lines where id <= 40;
        update lines set list_price = 7 * id where id % 15 = 0;
        create index on prices (line_id); analyze lines, prices
    """)
    assert "public.lines.list_price" not in by_name(await scanner("discover", "--json"))


async def test_a_time_in_a_real_number_is_not_the_same_as_one_an_hour_later(db, scanner):
    await db.execute("""
        create table devices (id integer primary key, first_seen bigint, last_seen bigint);
        create table pings (id serial primary key, device_id integer references devices, at real);
        insert into devices select generate_series(1, 100);
        insert into pings (device_id, at)
        select 1 + n % 100, 17e11 + abs(hashint4(n)) * 9::bigint from generate_series(1, 500) n;
        update devices set (first_seen, last_seen) = (
            select min(at), max(at)::bigint + 3145728 from pings where device_id = devices.id
        );
        analyze
    """)
    lines = (await scanner("discover", "--json")).lines
    assert len(lines) == 2
    for line in lines:
        line["formula"] = f"({line['formula']})::bigint"
        assert await equal(db, line, line["column"]), line


async def test_the_number_of_one_child_is_no_count_of_them(db, scanner):
    await db.execute(family(count="post_number"))
    await db.execute("update members set post_number = case when id % 9 = 0 then id * 77 end")
    assert by_name(await scanner("discover", "--json")) == {}
