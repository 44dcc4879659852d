"""Columns that repeat a field of a JSON document."""

import pytest

from tests.discover.steps import by_name, equal, only_claim


@pytest.mark.parametrize("kind", ["jsonb", "text"])
async def test_a_field_of_the_rows_own_document_or_its_parents(db, scanner, kind):
    await db.execute(f"""
        create table deliveries (id integer primary key, body {kind}, city text, note text);
        insert into deliveries
        select n,
            json_build_object('to', json_build_object('it''s {{}}', md5(n::text)), 'kg', n % 41),
            case when n % 10 > 0 then md5(n::text) end, md5((-n)::text)
        from generate_series(1, 200) n;
        create table labels (id serial primary key, delivery_id int references deliveries, kg int);
        insert into labels (delivery_id, kg) select id, id % 41 from deliveries; analyze
    """)
    found = by_name(await scanner("discover", "--json"))
    assert {*found} == {"public.deliveries.city", "public.labels.kg"}
    assert await equal(db, found["public.deliveries.city"], "md5(id::text)")
    assert await equal(db, found["public.labels.kg"], "kg")
    assert {claim["confidence"] for claim in found.values()} == {"possible"}
    assert found["public.deliveries.city"]["differed"] == 20


async def test_a_number_that_a_document_holds_as_text(db, scanner):
    await db.execute("""
        create table fees (id integer primary key, raw jsonb, cents numeric);
        insert into fees select n, jsonb_build_object('value', cents::text), cents
        from generate_series(1, 200) n, abs(hashint4(n) % 9000 / 4.0) cents; analyze
    """)
    ((name, claim),) = by_name(await scanner("discover", "--json")).items()
    assert name == "public.fees.cents" and await equal(db, claim, "cents")


ITEMS = "from jsonb_to_recordset(basket -> 'items') as item (qty integer, price numeric)"


@pytest.mark.parametrize(
    ("column", "formula"),
    [
        ("item_count", f"select coalesce(sum(qty), 0) {ITEMS}"),
        ("total", f"shipping + (select coalesce(sum(qty * price), 0) {ITEMS})"),
    ],
)
async def test_a_sum_over_the_items_of_a_list(db, scanner, column, formula):
    await db.execute(f"""
        create table carts (
            id integer primary key, basket jsonb, shipping integer, {column} numeric(9, 2)
        );
        insert into carts select n, jsonb_build_object('items', (
            select coalesce(jsonb_agg(jsonb_build_object(
                'qty', 1 + abs(hashint4(n * 9 + i)) % 7,
                'price', abs(hashint4(-n * 9 - i)) % 9000 / 100.0
            )), '[]') from generate_series(1, n % 5) i
        )), abs(hashint4(n)) % 9 from generate_series(1, 150) n;
        update carts set {column} = ({formula});
        analyze
    """)
    claim = await only_claim(db, scanner, f"public.carts.{column}")
    assert await equal(db, claim, formula), claim


BASKETS = """
    create table baskets (id integer primary key, lines jsonb, levies jsonb, {column} {kind});
    insert into baskets select n,
        (select coalesce(jsonb_agg(jsonb_build_object('frozen', hashint4(n * 9 + k) % 4 = 0)), '[]')
            from generate_series(1, abs(hashint4(n)) % 4) k),
        case when n % 4 = 0 then jsonb_build_array(jsonb_build_object('cents', hashint4(-n) & 4095))
            else '[]' end
    from generate_series(1, 300) n;
    update baskets set {column} = {formula}
"""
OF_LISTS = {
    "has_frozen": ("boolean", """lines @> '[{"frozen": true}]'"""),
    "total_levies": (
        "integer",
        "(select coalesce(sum((it ->> 'cents')::integer), 0) from jsonb_array_elements(levies) it)",
    ),
}


@pytest.mark.parametrize("column", OF_LISTS)
async def test_a_value_is_of_all_items_of_a_list_even_an_empty_one(db, scanner, column):
    kind, formula = OF_LISTS[column]
    await db.execute(BASKETS.format(column=column, kind=kind, formula=formula))
    claim = await only_claim(db, scanner, f"public.baskets.{column}")
    await db.execute("update baskets set levies = levies || levies")
    assert await equal(db, claim, formula), claim


async def test_a_row_does_not_follow_from_its_events_or_from_a_far_documents_time(db, scanner):
    await db.execute("""
        create table shops (id integer primary key, profile jsonb);
        insert into shops
        select n, jsonb_build_object('made', to_timestamp(19e8 + n * 7919))
        from generate_series(1, 200) n;
        create table tills (id integer primary key, shop_id integer references shops);
        insert into tills select n, 201 - n from generate_series(1, 200) n;
        create table drawers (
            id integer primary key, till_id integer references tills, created_at timestamptz,
            label text
        );
        insert into drawers select tills.id * 3, tills.id, (profile ->> 'made')::timestamptz,
            md5(tills.id::text)
        from tills join shops on shops.id = shop_id;
        create table drawer_events (
            id serial primary key, drawer_id integer references drawers, payload jsonb
        );
        insert into drawer_events (drawer_id, payload)
        select id, jsonb_build_object('label', case k when 2 then label else 'old' end)
        from drawers, generate_series(1, 2) k order by k
    """)
    found = by_name(await scanner("discover", "--json", "--table", "drawers"))
    assert not {"public.drawers.created_at", "public.drawers.label"} & found.keys()


async def test_a_document_may_be_one_number(db, scanner):
    await db.execute("""
        create table gauges (id integer primary key, reading jsonb, reading_value integer);
        insert into gauges
        select n, to_jsonb(hashint4(n) & 4095), hashint4(n) & 4095 from generate_series(1, 90) n
    """)
    claim = await only_claim(db, scanner, "public.gauges.reading_value")
    assert await equal(db, claim, "reading_value")


@pytest.mark.parametrize(("column", "each"), [("word_count", 1), ("char_count", 4)])
async def test_the_words_and_letters_of_a_text_without_its_tags(db, scanner, column, each):
    await db.execute(f"""
        create table essays (id integer primary key, body text, {column} integer);
        insert into essays
        select n, repeat('<p class="a b">word</p> ', one) || repeat('word ', other),
            (one + other) * {each}
        from generate_series(1, 200) n,
            lateral (select abs(hashint4(n)) % 9 as one, abs(hashint4(-n)) % 60 as other) drawn;
        analyze
    """)
    assert await equal(db, await only_claim(db, scanner, f"public.essays.{column}"), column)
