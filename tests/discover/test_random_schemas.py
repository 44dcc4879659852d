"""`discover` on random schemas. `make bench ARGS=discovery` measures the same on many more."""

from tests.discover.random_schemas import AGGREGATES, FILTERS, plant
from tests.discover.random_tables import quote
from tests.discover.scoring import Score, differ, score
from tests.discover.steps import audited

SEEDS = (0, 1, 2)


def claim(value, **changes):
    return {"table": value.table, "column": value.column, "formula": value.formula, **changes}


async def test_it_finds_what_was_planted_and_its_profile_works(databases, cli):
    total = Score()
    for seed in SEEDS:
        db, profile = await databases.create(), f"seed-{seed}.toml"
        planted = await plant(db.connection, seed)
        cli.use(database_url=db.url)
        claims = (await cli("discover", "--json", "-o", profile)).lines
        result = await score(db.connection, planted, claims)
        print(f"seed {seed}", *result.mistakes(), sep="\n")
        total += result
        await cli("doctor", profile=profile)
        assert await audited(db, cli, profile, claims)

    planted = total.found + total.missed
    assert {value.family for value in planted} == {*AGGREGATES, "copy", "position"}
    assert {value.filter for value in planted} == {*FILTERS, None}
    assert total.found_share >= 0.9
    assert total.false_share < 0.02


async def test_the_scorer_takes_only_the_planted_formula_for_true(db):
    planted = await plant(db.connection, 3)
    for value in planted:
        wrong = differ(quote(value.column), value.formula, value.type)
        share = await db.fetchval(f"select avg(({wrong})::integer)::float8 from {value.table}")
        assert value.drift - 0.01 <= share <= value.drift + 1e-9, value

    count, total, product, *others = planted
    claims = [
        claim(count, formula=f"select ({count.formula}) + 0"),
        claim(total, formula=product.formula),
        claim(product, formula="select nope"),
        claim(count, column="views_count"),
        *map(claim, others),
    ]
    result = await score(db.connection, planted, claims)
    assert result == Score([count, *others], [total, product], claims[1:4])
