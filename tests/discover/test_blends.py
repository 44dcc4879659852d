"""Numbers that add several things up, each with its weight."""

import numpy as np
import pytest

from scanner.discover.compounds.weights import weights_for
from tests.discover.steps import by_name, equal

SHOP = """
    select setseed(0.25);
    create table tills (id integer primary key, fee numeric(8, 2) not null, {column} numeric(9, 2));
    create table entries (
        id serial primary key, till_id integer not null references tills,
        kind text not null, amount numeric(10, 2) not null
    );
    create table refunds (id serial primary key, till_id integer references tills, sum integer);
    insert into tills select n, 1 + random() * 20 from generate_series(1, 300) n;
    insert into entries (till_id, kind, amount)
    select 1 + random() * 280, (array['in', 'out', 'note'])[1 + floor(random() * 3)], random() * 90
    from generate_series(1, 1500);
    insert into refunds (till_id, sum)
    select 1 + floor(random() * 300), random() * 50 from generate_series(1, 400);
    create index on entries (till_id);
    create index on refunds (till_id);
    update tills set {column} = ({formula}) + (id % {nth} = 0)::integer * (1 + id % 13);
    analyze
"""
ENTRIES = "from entries where till_id = tills.id"
SUM = f"(select coalesce(sum(amount), 0) {ENTRIES})"
FORMULAS = {
    "balance": "select coalesce(sum(case kind when 'in' then amount when 'out' then -amount end),"
    f" 0) {ENTRIES}",
    "total": f"{SUM} + fee",
    "net": f"{SUM} - (select coalesce(sum(sum), 0) from refunds where till_id = tills.id)",
    "score": "select 1 + 5 * count(*) filter (where kind = 'in')"
    f" - 2 * count(*) filter (where kind = 'out') {ENTRIES}",
    "fee_incl_tax": "round(fee * 1.175, 2)",
}


@pytest.mark.parametrize("nth", [1000, 9], ids=["clean", "drifted"])
@pytest.mark.parametrize("column", FORMULAS)
async def test_a_weighted_sum_is_found_and_is_only_possible(db, cli, column, nth):
    await db.execute(SHOP.format(column=column, formula=FORMULAS[column], nth=nth))
    found = by_name(await cli("discover", "--json", database_url=db.url))
    claim = found.pop(f"public.tills.{column}")
    claim["formula"] = f"round(({claim['formula']})::numeric, 2)"
    assert await equal(db, claim, FORMULAS[column]), claim
    assert (claim["confidence"], bool(claim["differed"]), found) == ("possible", nth == 9, {})


async def test_a_number_that_only_goes_with_the_others_is_not_claimed(db, cli):
    formula = f"{SUM} + fee + random() * 3"
    await db.execute(SHOP.format(column="total", formula=formula, nth=1000))
    assert not by_name(await cli("discover", "--json", database_url=db.url))


async def test_parts_of_a_date_and_the_latest_change_of_state(db, cli):
    await db.execute("""
        select setseed(0.5);
        create table visits (id integer primary key, day date, week integer, state text);
        create table steps (id serial primary key, visit_id int references visits, new_state text);
        insert into visits
        select n, date '2024-01-01' + (random() * 900)::integer from generate_series(1, 200) n;
        insert into steps (visit_id, new_state)
        select 1 + n % 200, (array['open', 'held', 'done', 'lost'])[1 + floor(random() * 4)]
        from generate_series(1, 700) n;
        update visits set week = extract(week from day), state = (
            select new_state from steps where visit_id = visits.id order by id desc limit 1
        );
        analyze
    """)
    found = by_name(await cli("discover", "--json", database_url=db.url))
    assert found.keys() == {"public.visits.week", "public.visits.state"}
    for name, claim in found.items():
        assert await equal(db, claim, name.removeprefix("public."))


def test_a_term_that_the_others_add_up_to_gets_no_weight():
    a, b = [1, 2, 3, 5, 8, 13], [2, 7, 1, 8, 2, 8]
    both = [x + y for x, y in zip(a, b, strict=True)]
    target = [3 * x - y for x, y in zip(a, b, strict=True)]
    assert weights_for(np.array(target), np.array([a, b, both]).T) == pytest.approx([3, -1, 0])


async def test_a_percentage_of_an_amount(db, cli):
    await db.execute("""
        select setseed(0.5);
        create table lines (id integer primary key, net numeric(9, 2), rate integer, tax numeric);
        insert into lines
        select n, 1 + random() * 90, 5 + random() * 15 from generate_series(1, 200) n;
        update lines set tax = round(net * rate / 100, 2);
        analyze
    """)
    found = by_name(await cli("discover", "--json", database_url=db.url))
    assert await equal(db, found["public.lines.tax"], "tax")
