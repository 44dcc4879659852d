"""What `discover` claims from the data, and what it declines to."""

import tomllib

import pytest

from tests.discover.steps import COUNT, audited, by_name, comments, equal, family, only_claim, said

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


async def test_a_drifted_count_that_is_seldom_above_1_is_found(db, scanner):
    await db.execute(f"""{family(rows=100)}
        delete from posts where member_id % 2 = 0 or id > 88;
        update members set post_count = ({COUNT});
        update members set post_count = 3 where id % 14 = 0 or id % 18 = 0; analyze
    """)
    assert await db.fetchval("select count(*) from members where post_count = 2") < 5
    assert await equal(db, await only_claim(db, scanner, "public.members.post_count"), COUNT)


async def test_a_drifted_copy_is_not_turned_round(db, scanner):
    """Each member's latest post is right, so that the name would fit the other way in every row."""
    await db.execute(f"""{family()}
        alter table members drop post_count, add name text; alter table posts add member_name text;
        delete from members where not exists (select from posts where member_id = members.id);
        update members set name = md5(id::text);
        update posts set member_name = md5(member_id::text);
        update posts set member_name = md5(id::text) where id % 6 = 0
            and id < (select max(id) from posts later where later.member_id = posts.member_id);
        analyze
    """)
    assert (await only_claim(db, scanner, "public.posts.member_name"))["differed"]


async def test_a_copy_is_found_though_the_largest_family_is_all_wrong(db, scanner):
    await db.execute(f"""{family()}
        alter table members drop post_count, add name text; alter table posts add member_name text;
        update members set name = md5(id::text); update posts set member_id = 7 where id % 8 = 0;
        update posts set member_name = md5(member_id::text);
        update members set name = 'renamed' where id = 7; analyze
    """)
    claim = await only_claim(db, scanner, "public.posts.member_name")
    assert await equal(db, claim, "select name from members where id = member_id")


async def test_counts_that_drifted_together_are_not_taken_from_each_other(db, scanner):
    await db.execute(f"""{family()}
        alter table posts add is_draft boolean; update posts set is_draft = cents % 3 = 0;
        alter table members add draft_count integer, add other_count integer;
        update members set draft_count = ({COUNT} and is_draft);
        update members set other_count = post_count - draft_count;
        delete from posts where id % 300 = 0; analyze
    """)
    claim = by_name(await scanner("discover", "--json"))["public.members.post_count"]
    assert claim["differed"] and await equal(db, claim, COUNT)


async def test_the_time_of_a_latest_child_that_is_gone_is_drift(db, scanner):
    latest = "from posts where member_id = members.id"
    await db.execute(f"""{family()}
        alter table posts add posted bigint; update posts set posted = 1700000000 + id * 977;
        alter table members drop post_count, add last_post_id integer, add last_posted bigint;
        update members set (last_post_id, last_posted) = (select max(id), max(posted) {latest});
        delete from posts where id % 40 = 0; analyze
    """)
    claim = by_name(await scanner("discover", "--json"))["public.members.last_posted"]
    assert claim["differed"] and await equal(db, claim, f"select max(posted) {latest}")


async def test_a_column_that_takes_no_null_is_given_none(db, scanner):
    """Every sampled row has children, so the data does not say what the others hold."""
    await db.execute(f"""{family()}
        delete from members where post_count = 0;
        alter table members add max_cents integer not null default 0;
        update members set max_cents = (select max(cents) from posts where member_id = members.id);
        analyze
    """)
    claim = by_name(await scanner("discover", "--json"))["public.members.max_cents"]
    await db.execute("insert into members values (999, 0)")
    assert await equal(db, claim, "max_cents")
