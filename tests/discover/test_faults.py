"""Drift as an application's faults leave it, which some other formula often fits better."""

from tests.discover.steps import COUNT, by_name, equal, family, only_claim

SUM = "select coalesce(sum(cents), 0) from posts where member_id = members.id"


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


async def test_a_drifted_sum_is_not_taken_from_the_columns_that_follow_from_it(db, scanner):
    await db.execute(f"""{family()}
        alter table members drop post_count, add spent_cents integer, add budget integer,
            add rest integer;
        update members set spent_cents = ({SUM}), budget = 9000 + abs(hashint4(-id)) % 999;
        update members set rest = budget - spent_cents;
        update posts set cents = cents + 7 * (2 * (id % 2) - 1) where id % 61 = 0; analyze
    """)
    claim = by_name(await scanner("discover", "--json"))["public.members.spent_cents"]
    assert claim["differed"] and await equal(db, claim, SUM)


async def test_a_drifted_sum_is_not_taken_from_what_went_stale_in_its_children(db, scanner):
    await db.execute(f"""{family()}
        alter table members drop post_count, add total_cents integer;
        alter table posts add held integer, add remaining integer;
        update posts set held = abs(hashint4(id)) % 90;
        update posts set remaining = cents - held;
        update members set total_cents = ({SUM});
        update posts set cents = cents + 7 * (2 * (id % 2) - 1) where id % 41 = 0; analyze
    """)
    claim = by_name(await scanner("discover", "--json"))["public.members.total_cents"]
    assert claim["differed"] and await equal(db, claim, SUM)


async def test_a_drifted_sum_of_only_children_is_not_turned_round(db, scanner):
    await db.execute("""
        create table orders (id integer primary key, paid_amount integer);
        create table payments (id serial, order_id integer references orders, amount integer);
        insert into orders select n, (n % 3 > 0)::integer * (100 + abs(hashint4(n)) % 900)
        from generate_series(1, 300) n;
        insert into payments (order_id, amount) select id, paid_amount from orders where id % 3 > 0;
        update payments set amount = amount + 7 * (2 * (id % 2) - 1) where id % 19 = 0; analyze
    """)
    claim = await only_claim(db, scanner, "public.orders.paid_amount")
    paid = "select coalesce(sum(amount), 0) from payments where order_id = orders.id"
    assert claim["differed"] == 10 and await equal(db, claim, paid)


async def test_a_sum_is_found_though_only_large_families_have_drifted(db, scanner):
    await db.execute(f"""{family()}
        alter table members add spent integer; update members set spent = ({SUM});
        update posts set cents = cents + 7 * (2 * (id % 2) - 1) where id % 13 = 0
            and member_id in (select id from members where post_count > 1);
        analyze
    """)
    claim = by_name(await scanner("discover", "--json"))["public.members.spent"]
    assert claim["differed"] and await equal(db, claim, SUM)


async def test_a_filter_is_found_though_the_first_rows_speak_against_it(db, scanner):
    first = "select id from members where post_count > 0 order by hashtid(ctid) limit 30"
    await db.execute(f"""{family()}
        alter table posts add approved boolean not null default true;
        update posts set approved = false where cents % 7 = 0 and member_id in ({first});
        insert into posts (member_id, cents, approved) select id, 500, false from members
        where abs(hashint4(-id)) % 3 = 0 and id not in ({first});
        analyze
    """)
    claim = await only_claim(db, scanner, "public.members.post_count")
    assert await equal(db, claim, f"{COUNT} and approved")


async def test_a_count_is_not_taken_for_its_childrens_highest_number(db, scanner):
    await db.execute(f"""{family()}
        alter table posts add number integer;
        update posts p set number =
            (select count(*) from posts where member_id = p.member_id and id <= p.id);
        delete from posts where id % 40 = 0; analyze
    """)
    claim = by_name(await scanner("discover", "--json"))["public.members.post_count"]
    assert await equal(db, claim, COUNT)
