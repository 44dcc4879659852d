"""Values that follow a formula in one sort of row, and some other rule in the rest."""

import pytest

from tests.discover.steps import audited_when_taken_up, by_name, equal, only_claim

HIRES = """
    select setseed(0.3);
    create table hires (id integer primary key, voucher text, {column} {kind});
    insert into hires
    select n, case when random() < 0.3 then md5(n::text) end from generate_series(1, 300) n;
    create table tools (
        id serial primary key, hire_id integer not null references hires,
        charge numeric(8, 2) not null, broken_at timestamptz
    );
    insert into tools (hire_id, charge, broken_at)
    select id, 5 + random() * 90,
        case when random() < 0.1 then now() - random() * '9d'::interval end
    from hires, generate_series(1, 1 + abs(hashint4(id)) % 30 / {fewer}) order by random();
    create index on tools (hire_id);
    update hires set {column} = {formula};
    analyze
"""
TOOLS = "from tools where hire_id = hires.id"
CHARGES, BROKEN = (
    f"(select sum(charge) {TOOLS})",
    f"exists (select {TOOLS} and broken_at is not null)",
)
UNKNOWN_RULE = "(1 + abs(hashint4(-id)) % 400) / 100.0"


async def hires(db, formula, column="total_charge", kind="numeric(10, 2)", fewer=6):
    await db.execute(HIRES.format(column=column, kind=kind, formula=formula, fewer=fewer))


@pytest.mark.parametrize("others", ["voucher is not null", BROKEN], ids=["own", "child"])
async def test_the_rows_of_another_rule_are_left_out_and_counted(db, scanner, others):
    await hires(db, f"{CHARGES} - case when {others} then {UNKNOWN_RULE} else 0 end")
    claim = await only_claim(db, scanner, "public.hires.total_charge")
    assert (claim["confidence"], claim["differed"]) == ("possible", 0)
    assert await equal(db, claim, CHARGES)
    assert await equal(db, claim | {"formula": claim["where"]}, f"not ({others})")
    left_out = await db.fetchval(f"select count(*) from hires where {others}")
    assert claim["doubts"][-1].startswith(f"{left_out} of the {left_out} sampled rows")


async def test_its_entry_finds_drift_only_inside_the_scope(db, scanner):
    await hires(db, f"{CHARGES} - case when voucher is null then 0 else {UNKNOWN_RULE} end")
    done = await scanner("discover", "-o", "found.toml")
    others = await db.fetchval("select count(voucher) from hires")
    assert f"none, and {others} left out" in done.stderr
    damaged = await db.fetchval("select min(id) from hires where voucher is null")
    await db.execute(f"update hires set total_charge = 1 where id = {damaged}")
    assert await audited_when_taken_up(scanner) == [{"id": str(damaged)}]


@pytest.mark.parametrize("rows", ["hashint4(id * 7) % 4 = 0", "id < 70"])
async def test_drift_is_not_left_out(db, scanner, rows):
    await hires(db, f"{CHARGES} - case when {rows} then {UNKNOWN_RULE} else 0 end")
    claim = await only_claim(db, scanner, "public.hires.total_charge")
    assert "where" not in claim
    assert claim["differed"] == await db.fetchval(f"select count(*) from hires where {rows}")


async def test_a_count_that_is_wrong_in_one_sort_of_row_shows_its_drift(db, scanner):
    wrong = "(voucher is not null)::integer * (1 + id % 5)"
    await hires(db, f"(select count(*) {TOOLS}) + {wrong}", "tool_count", "integer", fewer=1)
    claim = await only_claim(db, scanner, "public.hires.tool_count")
    assert "where" not in claim
    assert claim["differed"] == await db.fetchval("select count(voucher) from hires")


async def test_a_root_that_is_its_own_parent_shows_nothing(db, scanner):
    await db.execute("""
        create table notes (id integer primary key, root_id int references notes, closed_at date);
        insert into notes
        select n, case when n % 5 = 0 then n - 1 else n end,
            case when n % 5 in (1, 2) then '2030-01-01'::date + abs(hashint4(n)) % 900 end
        from generate_series(1, 400) n;
        analyze
    """)
    assert by_name(await scanner("discover", "--json")) == {}


async def test_a_total_that_is_filled_in_later_is_compared_where_it_is_there(db, scanner):
    await hires(db, f"case when hashint4(id * 7) % 3 <> 0 then {CHARGES} end")
    claim = await only_claim(db, scanner, "public.hires.total_charge")
    assert (claim["where"], claim["differed"]) == ("hires.total_charge is not null", 0)
    assert await equal(db, claim, CHARGES)
