"""Schemas with names run together, keys of a letter, 0 for NULL and times that are numbers."""

import pytest

from scanner.discover.patterns import gathering_column, telling_column
from tests.discover.steps import audited_when_taken_up, by_name, equal
from tests.discover.test_relations import references

CLUB = """
    select setseed(0.5);
    create function among(n integer) returns integer
    return 1 + floor(random() * n);
    create table club_users (uid serial primary key, username text not null);
    insert into club_users (username) select md5(n::text) from generate_series(1, 120) n;
    create table club_rooms (rid serial primary key, listed smallint not null);
    insert into club_rooms (listed) select (n % 4 > 0)::integer from generate_series(1, 40) n;
    create table club_albums (
        aid serial primary key, rid integer not null, uid integer not null,
        shown smallint not null, dateline integer not null, movedto integer not null default 0
    );
    insert into club_albums (rid, uid, shown, dateline)
    select among(40), among(120), (random() < 0.8)::integer, 17e8 + n * 900
    from generate_series(1, 300) n;
    create table club_photos (
        pid serial primary key, aid integer not null, uid integer not null,
        edituid integer not null, shown smallint not null, dateline integer not null,
        deletetime integer not null
    );
    insert into club_photos (aid, uid, edituid, shown, dateline, deletetime)
    select aid, uid, 0, shown, dateline, 0 from club_albums order by aid;
    insert into club_photos (aid, uid, edituid, shown, dateline, deletetime)
    select among(300), among(120), among(120) * (n % 3 / 2), (random() < 0.7)::integer,
        171e7 + n * 700, case when random() < 0.2 then 172e7 + n else 0 end
    from generate_series(1, 650) n;
"""
PHOTOS = "from club_photos p where p.aid = club_albums.aid"


async def claim_on(db, scanner, column, formula, before="", after="", kind="integer"):
    table, name = column.split(".")
    await db.execute(f"""{CLUB} {before};
        alter table {table} add {name} {kind}; update {table} set {name} = ({formula});
        {after}; analyze
    """)
    return by_name(await scanner("discover", "--json", "--table", table))[f"public.{column}"]


async def holds(db, claim, formula):
    """In the rows that it is about, which must be most."""
    right, rows = await db.fetchrow(
        f"select count(*) filter (where ({claim['formula']}) is not distinct from ({formula})),"
        f" count(*) from {claim['table']} where {claim.get('where', 'true')}"
    )
    return right == rows > await db.fetchval(f"select count(*) / 2 from {claim['table']}")


async def test_a_role_before_a_short_key_and_the_kin_of_a_table_choose_the_parent(db, scanner):
    await db.execute(f"""{CLUB}
        create table club_polls (pid serial primary key, question text);
        insert into club_polls (question) select md5(n::text) from generate_series(1, 900) n;
        create table club_pollvotes (vid serial primary key, pid integer, touid integer);
        insert into club_pollvotes (pid, touid)
        select among(900), among(60) from generate_series(1, 500);
        create table club_userfields (ufid integer primary key, bio text, canviewrooms integer);
        insert into club_userfields select uid, '', uid % 2 from club_users;
        analyze
    """)
    done = await scanner("discover", "--json")
    found = {*references(done), *references(done, "possible")}
    assert {pair for pair in found if not pair[0].startswith("club_albums")} == {
        ("club_photos.aid", "club_albums"),
        ("club_photos.uid", "club_users"),
        ("club_photos.edituid", "club_users"),
        ("club_pollvotes.pid", "club_polls"),
        ("club_pollvotes.touid", "club_users"),
        ("club_userfields.ufid", "club_users"),
    }


async def test_a_count_of_the_rows_whose_time_is_0_is_sure(db, scanner):
    formula = f"select count(*) {PHOTOS} and p.deletetime = 0"
    drift = "update club_albums set photonum = photonum + aid % 20 / 5 - 1 where aid % 10 = 0"
    claim = await claim_on(db, scanner, "club_albums.photonum", formula, after=drift)
    assert claim["confidence"] == "sure" and claim["differed"] == 30
    assert await equal(db, claim, formula)


async def test_a_count_with_conditions_on_two_tables_above_its_rows(db, scanner):
    formula = """
        select count(*) from club_photos p
        join club_albums a using (aid) join club_rooms using (rid)
        where p.uid = club_users.uid and p.shown = 1 and a.shown = 1 and listed = 1
    """
    assert await equal(db, await claim_on(db, scanner, "club_users.photonum", formula), formula)


async def test_a_count_that_leaves_many_sorts_out(db, scanner):
    sorts = """
        insert into club_photos (aid, uid, edituid, shown, dateline, deletetime)
        select among(300), among(120), 0, 1, 173e7 + n, 174e7 * (n % 5 / 4)
        from generate_series(1, 3500) n;
        create index on club_photos (aid);
        alter table club_photos add kind text;
        update club_photos set kind = case when random() < 0.5 then '' else 'k' || among(14) end
    """
    formula = f"""
        select count(*) {PHOTOS} and p.deletetime = 0
        and p.kind not in ('k1', 'k2', 'k3', 'k4', 'k5', 'k6')
    """
    claim = await claim_on(db, scanner, "club_albums.totalphotocount", formula, before=sorts)
    assert await equal(db, claim, formula)


async def test_the_latest_child_that_counts_where_the_first_need_not(db, scanner):
    formula = f"coalesce((select max(p.dateline) {PHOTOS} and p.shown = 1), club_albums.dateline)"
    claim = await claim_on(db, scanner, "club_albums.lastphoto", formula)
    assert claim["differed"] == 0 and await holds(db, claim, formula)


async def test_a_count_is_found_though_its_few_rows_with_no_children_are_all_wrong(db, scanner):
    lost = "delete from club_photos where aid % 25 = 0"
    formula = f"select count(*) {PHOTOS}"
    claim = await claim_on(db, scanner, "club_albums.size", formula, after=lost)
    assert claim["differed"] == 12 and await equal(db, claim, formula)
    assert claim["confidence"] == "possible"


async def test_a_copy_in_a_few_redirects_does_not_replace_the_count_of_all_rows(db, scanner):
    redirects = """
        insert into club_albums (rid, uid, shown, dateline, movedto, photonum)
        select rid, uid, shown, dateline, aid, photonum from club_albums where aid % 20 = 0
    """
    formula = f"select count(*) {PHOTOS}"
    claim = await claim_on(db, scanner, "club_albums.photonum", formula, after=redirects)
    assert claim["confidence"] == "possible" and "count(*)" in claim["formula"]
    assert claim["agreed"] >= 300


async def test_a_flag_that_a_rare_sort_of_row_only_keeps_is_not_sure(db, scanner):
    likes = """
        create table club_likes (lid serial primary key, pid integer);
        insert into club_likes (pid) select among(950) from generate_series(1, 400)
    """
    formula = "exists (select from club_likes l where l.pid = club_photos.pid)"
    versions = """
        alter table club_photos add original text not null default '';
        update club_photos set original = md5(pid::text) where pid % 9 = 0;
        delete from club_likes where pid % 9 = 0;
        update club_photos set haslikes = not haslikes where pid % 41 = 1
    """
    claim = await claim_on(db, scanner, "club_photos.haslikes", formula, likes, versions, "boolean")
    assert claim["confidence"] == "possible" and "original" in claim["doubts"][0]


@pytest.mark.parametrize(("every", "gathers"), [(5, True), (50, False)])
def test_rows_that_differ_may_gather_in_a_sort_whose_other_rows_hold_nothing(every, gathers):
    rare = [n < 100 for n in range(1000)]
    differs = [n % (every if rare[n] else 50) == 0 for n in range(1000)]
    filled = [n % 4 == 1 and not rare[n] for n in range(1000)]
    agrees = [not each for each in differs]
    assert telling_column(agrees, {"sort": rare}) is None
    assert (gathering_column(agrees, filled, {"sort": rare}) == "sort") == gathers


@pytest.mark.parametrize(
    ("column", "formula", "after"),
    [
        (
            "club_users.last_photo_time",
            "select coalesce(max(dateline), 0) from club_photos p where p.uid = club_users.uid",
            "update club_users set last_photo_time = last_photo_time + 70 - uid where uid % 40 = 0",
        ),
        (
            "club_users.photoattempts",
            "select count(*) from club_photos p where p.uid = club_users.uid",
            "",
        ),
        ("club_photos.deleted", "(deletetime > 0)::integer", ""),
    ],
)
async def test_what_may_be_remembered_or_chosen_is_only_possible(
    db, scanner, column, formula, after
):
    claim = await claim_on(db, scanner, column, formula, after=after)
    assert claim["confidence"] == "possible" and await equal(db, claim, formula)


@pytest.mark.parametrize(
    ("column", "formula"),
    [
        ("photos", f"select string_agg(pid::text, ',' order by md5(pid::text)) {PHOTOS}"),
        ("photos", f"select to_json(array_agg(pid order by md5(pid::text)))::text {PHOTOS}"),
        (
            "path",
            "to_char(to_timestamp(dateline) at time zone 'UTC', 'YYYY/MM/DD/') || aid || '.zip'",
        ),
        ("url", "'https://club2024.test:8001/@albums/' || aid"),
    ],
    ids=["a list in any order", "a JSON list in a text", "a path with a date", "a link"],
)
async def test_texts_that_are_put_together(db, scanner, column, formula):
    claim = await claim_on(db, scanner, f"club_albums.{column}", formula, kind="text")
    assert await equal(db, claim, formula)


async def test_a_list_in_any_order_gets_its_missing_item_last(db, scanner):
    formula = f"select string_agg(pid::text, ',' order by md5(pid::text)) {PHOTOS}"
    claim = await claim_on(db, scanner, "club_albums.photos", formula, kind="text")
    await db.execute("insert into club_photos values (7000, 5, 1, 0, 1, 0, 0)")
    stored, expected = await db.fetchrow(
        f"select photos, ({claim['formula']}) from club_albums where aid = 5"
    )
    assert expected == f"{stored},7000"


async def test_the_number_of_items_in_a_text(db, scanner):
    options = """
        alter table club_albums add options text;
        update club_albums set options = repeat('a b|~|', abs(hashint4(aid)) % 6) || md5(aid::text)
    """
    formula = "cardinality(string_to_array(options, '|~|'))"
    claim = await claim_on(db, scanner, "club_albums.numoptions", formula, before=options)
    assert await equal(db, claim, formula)


TREE = """
    create table shelves (id integer primary key, parent_id integer, lft integer, rgt integer);
    insert into shelves select n, case when n > 2 then 1 + abs(hashint4(n)) % (n - 1) end
    from generate_series(1, 90) n;
    with recursive ways as (
        select id, array[id] way from shelves where parent_id is null
        union all select s.id, way || s.id from ways join shelves s on s.parent_id = ways.id
    ), visits as (
        select id, row_number() over (order by way || side) n
        from ways, (values (0), (1000)) sides (side)
    )
    update shelves set (lft, rgt) = (select min(n), max(n) from visits where id = shelves.id);
"""


async def test_a_nested_set_is_printed_as_rules_that_name_the_broken_row(db, scanner):
    await db.execute(f"{TREE} update shelves set lft = rgt where id = 90; analyze")
    found = by_name(await scanner("discover", "--json", "-o", "found.toml"))
    assert {name: claim["differed"] for name, claim in found.items()} == {
        "public.shelves.lft": 1,
        "public.shelves.rgt": 1,
    }
    assert "[[derived]]" not in (scanner.folder / "found.toml").read_text()
    assert await audited_when_taken_up(scanner) == ["90"]


async def test_totals_in_a_table_of_settings(db, scanner):
    await db.execute(f"""{CLUB}
        alter table club_photos rename shown to approved;
        create table club_config (name text primary key, value text, dynamic smallint);
        insert into club_config select 'option' || n, md5(n::text), n % 2
        from generate_series(1, 150) n;
        insert into club_config values ('max_num_photos', '20', 0), ('num_days', 'many', 0),
            ('num_users', (select count(*) from club_users), 1),
            ('totalPhotos', (select count(*) from club_photos where approved = 1), 1),
            ('num_albums', 290, 1);
        analyze
    """)
    done = await scanner("discover", "--json", "--table", "club_config", "-o", "found.toml")
    assert {line["where"]: line["differed"] for line in done.lines} == {
        "name = 'num_albums'": 1,
        "name = 'num_users'": 0,
        "name = 'totalPhotos'": 0,
    }
    assert await audited_when_taken_up(scanner) == [{"name": "num_albums"}]


async def test_a_flag_for_a_reference_that_is_not_0(db, scanner):
    claim = await claim_on(db, scanner, "club_photos.isedited", "edituid > 0", kind="boolean")
    assert await equal(db, claim, "edituid > 0")


async def test_a_key_with_the_columns_name_is_its_parent_and_no_wider_index_is(db, scanner):
    await db.execute("""
        create table club_ban_groups (id_ban_group serial primary key);
        create table club_membergroups (id_group serial primary key, hidden integer);
        create unique index on club_membergroups (hidden, id_group);
        create table club_requests (id serial primary key, id_group integer, hidden integer);
        insert into club_ban_groups select generate_series(1, 12);
        insert into club_membergroups select n, n % 2 from generate_series(1, 14) n;
        insert into club_requests select n, 1 + n % 12, (1 + n) % 2 from generate_series(1, 90) n;
        analyze
    """)
    done = await scanner("discover", "--json")
    found = {*references(done), *references(done, "possible")}
    assert found == {("club_requests.id_group", "club_membergroups")}


async def test_the_current_revision_is_a_parent_whatever_letter_its_key_has(db, scanner):
    await db.execute("""
        create table page (nid serial primary key, vid integer unique, main_tid integer);
        create table page_revision (vid serial primary key, nid integer not null);
        create table term_data (tid serial primary key);
        insert into term_data select from generate_series(1, 30);
        insert into page (main_tid) select 1 + n % 20 from generate_series(1, 200) n;
        insert into page_revision (nid) select 1 + n * n % 200 from generate_series(1, 90) n;
        insert into page_revision (nid) select nid from page order by hashint4(nid);
        update page set vid = (select max(vid) from page_revision r where r.nid = page.nid);
        analyze
    """)
    done = await scanner("discover", "--json")
    assert {*references(done), *references(done, "possible")} == {
        ("page.vid", "page_revision"),
        ("page.main_tid", "term_data"),
        ("page_revision.nid", "page"),
    }


async def test_a_part_of_a_text_that_may_be_joined_from_its_parts_is_not_sure(db, scanner):
    await db.execute("""
        create table images (id serial primary key, name text, extension text, realname text);
        insert into images (name, extension)
        select md5(n::text), (array['png', 'jpg', 'gif', 'pdf'])[1 + n % 4]
        from generate_series(1, 200) n;
        update images set realname = name || '.' || extension; analyze
    """)
    found = by_name(await scanner("discover", "--json"))
    assert {claim["confidence"] for claim in found.values()} == {"possible"}


async def test_a_sum_that_differs_is_not_sure_for_sharing_the_word_time(db, scanner):
    taken = "alter table club_photos add timetaken integer; update club_photos set timetaken = pid"
    merged = "update club_albums set timeworked = timeworked + 40 where aid % 20 = 0"
    formula = f"select sum(timetaken) {PHOTOS}"
    claim = await claim_on(db, scanner, "club_albums.timeworked", formula, taken, merged)
    assert claim["confidence"] == "possible" and await equal(db, claim, formula)
