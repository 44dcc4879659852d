"""Values that a row has from another row of its own table, by way of a side table."""

import pytest

from tests.discover.steps import by_name, equal

# The first 60 articles are originals. Each of the others has the price of one.
ARTICLES = """
    create table articles (id integer primary key, list_price integer not null);
    insert into articles select n, abs(hashint4(case when n > 60 then 1 + n % 60 else n end)) % 9000
    from generate_series(1, 240) n;
    create table variants (
        article_id integer primary key references articles, original_id integer references {to}
    );
    insert into variants select n, case when n > 60 then 1 + n % 60 end
    from generate_series(1, 240) n;
    analyze
"""
INHERITED = """
    select original.list_price from variants join articles original on original.id = original_id
    where article_id = articles.id
"""


@pytest.mark.parametrize("to", ["articles", "variants"])
async def test_a_variant_has_the_price_of_its_original(db, scanner, to):
    await db.execute(ARTICLES.format(to=to))
    claim = by_name(await scanner("discover", "--json"))["public.articles.list_price"]
    assert claim["confidence"] == "possible" and await equal(db, claim, INHERITED)
    assert await db.fetchval(f"select count(*) from articles where {claim['where']}") == 180


async def test_a_way_that_leads_back_to_the_row_shows_nothing(db, scanner):
    await db.execute(ARTICLES.format(to="articles"))
    await db.execute("update variants set original_id = article_id where article_id > 60")
    assert "public.articles.list_price" not in by_name(await scanner("discover", "--json"))
