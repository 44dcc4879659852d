"""One number times a constant, and which of two measures follows from the other."""

import pytest

from tests.discover.steps import by_name, equal, family, only_claim

SALES = """
    create table sales (id integer primary key, subtotal numeric(10, 2), cents integer, {} {});
    insert into sales
    select n, 5 + abs(hashint4(n)) % 40000 / 100.0, 100 + abs(hashint4(-n)) % 90000
    from generate_series(1, 400) n;
"""
SCALED = {
    "tax": ("numeric(10, 2)", "subtotal * 0.19"),
    "commission": ("numeric(10, 2)", "subtotal * 0.15"),
    "net": ("numeric(10, 2)", "subtotal / 1.19"),
    "tax_cents": ("integer", "round(cents * 0.0825)"),
    "payout_cents": ("integer", "floor(cents * 0.7)"),
    "loyalty_points": ("integer", "floor(subtotal / 10)"),
    "vat": ("double precision", "subtotal * 0.077"),
}


@pytest.mark.parametrize("column", SCALED)
async def test_a_fixed_rate_is_written_as_it_was_set(db, scanner, column):
    kind, formula = SCALED[column]
    await db.execute(f"{SALES.format(column, kind)} update sales set {column} = {formula}; analyze")
    claim = await only_claim(db, scanner, f"public.sales.{column}")
    assert " ".join(formula.strip(")").split()[1:]) in claim["formula"] and not claim["differed"]
    claim["formula"] = f"({claim['formula']})::{kind}"
    assert await equal(db, claim, column), claim


async def test_a_fixed_rate_is_found_in_spite_of_drift(db, scanner):
    await db.execute(f"""{SALES.format("tax", "numeric(10, 2)")}
        update sales set tax = subtotal * 0.19;
        update sales set subtotal = subtotal + id where abs(hashint4(id * 7)) % 10 = 0;
        analyze
    """)
    claim = await only_claim(db, scanner, "public.sales.tax")
    wrong = await db.fetchval("select count(*) from sales where tax <> round(subtotal * 0.19, 2)")
    assert claim["formula"].endswith("* 0.19") and claim["differed"] == wrong > 0


@pytest.mark.parametrize(("end", "derived"), [("ended_at", "duration"), ("ends_at", "ends_at")])
async def test_what_has_ended_gives_its_duration(db, scanner, end, derived):
    await db.execute(f"""
        create table calls (
            id integer primary key, started_at timestamptz, {end} timestamptz, duration integer
        );
        insert into calls select n, at, at + seconds * interval '1 second', seconds
        from generate_series(1, 300) n, lateral (
            select '2030-01-01Z'::timestamptz + abs(hashint4(n)) % 9000000 * interval '1 second',
                abs(hashint4(-n)) % 9000
        ) drawn (at, seconds);
        analyze
    """)
    assert not (await only_claim(db, scanner, f"public.calls.{derived}"))["differed"]


async def test_a_state_is_a_better_filter_than_the_amount_that_it_leaves_empty(db, scanner):
    await db.execute(f"""{family()}
        alter table posts add status text;
        update posts set status = (array['live', 'live', 'draft', 'spam'])[1 + cents % 4];
        update posts set cents = null where status <> 'live';
        update members m set post_count = (select count(cents) from posts where member_id = m.id);
        analyze
    """)
    claim = by_name(await scanner("discover", "--json"))["public.members.post_count"]
    assert claim["formula"].endswith("status = 'live'")
