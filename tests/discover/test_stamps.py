"""A row's own times of creation and change, which go with those of the rows saved beside it."""

import pytest

from tests.discover.steps import by_name

BOOKS = """
    create table books (id integer primary key, {column} timestamptz, printed_at timestamptz);
    insert into books (id) select generate_series(1, 200);
    create table pages (
        id integer primary key, book_id integer not null references books, written timestamptz
    );
    insert into pages select n, 1 + n % 200,
        timestamptz '2024-01-01' + abs(hashint4(n)) % 999999 * interval '1 second'
    from generate_series(1, 800) n;
    create index on pages (book_id);
    update books set {column} = ({formula});
    analyze
"""
PAGES = "from pages where book_id = books.id"


async def test_a_row_may_be_touched_for_its_latest_child(db, scanner):
    await db.execute(BOOKS.format(column="updated_at", formula=f"select max(written) {PAGES}"))
    claim = by_name(await scanner("discover", "--json"))["public.books.updated_at"]
    assert claim["confidence"] == "possible"


@pytest.mark.parametrize(
    "formula",
    [
        f"select min(written) {PAGES}",
        f"select max(written) + (books.id % 7 = 0)::integer * interval '1 day' {PAGES}",
    ],
    ids=["its first child", "often later than its latest"],
)
async def test_any_other_stamp_is_only_named_in_the_closing_comment(db, scanner, formula):
    await db.execute(BOOKS.format(column="updated_at", formula=formula))
    done = await scanner("discover", "--json")
    assert "public.books.updated_at" not in by_name(done)
    assert "public.books.updated_at: it is the time when its row was saved" in done.stderr


async def test_a_time_of_creation_does_not_follow_from_the_rows_other_times(db, scanner):
    await db.execute(BOOKS.format(column="updated_at", formula="now() + id * interval '1 hour'"))
    await db.execute("""
        update books set printed_at = now() - id * interval '1 hour' where id % 2 = 0;
        alter table books add created_at timestamptz;
        update books set created_at = coalesce(printed_at, updated_at)
    """)
    assert "public.books.created_at" not in by_name(await scanner("discover", "--json"))


async def test_a_state_does_not_follow_from_whether_its_row_was_ever_changed(db, scanner):
    await db.execute("""
        create table bills as
        select n as id, hashint4(n) > 0 as paid,
            case when hashint4(n) > 0 then 'paid' else 'open' end as state,
            case when hashint4(n) > 0 then now() - n * interval '1 hour' end as modified
        from generate_series(1, 200) n;
        alter table bills add primary key (id)
    """)
    claims = by_name(await scanner("discover", "--json")).values()
    assert claims and not any("modified" in claim["formula"] for claim in claims)
