"""Columns that refer to several tables, and the tables that record what others held."""

import pytest

from tests.discover.steps import by_name, equal, family, said


def spread(size, salt):
    return f"1 + abs(hashint4(n * 31 + {salt})) % {size}"


def references(done, column):
    lines = (line for line in done.lines if line["kind"] == "reference")
    return {line["to"].removeprefix("public."): line for line in lines if line["column"] == column}


async def orphans(db, line):
    where = f"({line['where'] or 'true'}) and not exists ({line['formula']})"
    return await db.fetchval(f"select count(*) from {line['table']} where {where}")


THINGS = """
    create table songs (id integer primary key, title text);
    create table films (id integer primary key, title text);
    create table machine_instances (id integer primary key);
    insert into songs select n, md5(n || 's') from generate_series(1, 40) n;
    insert into films select n, md5(n || 'f') from generate_series(1, 30) n;
    insert into machine_instances select generate_series(1, 60);
"""


@pytest.mark.parametrize(
    ("column", "lookup"), [("content_type_id", "content_types"), ("module", "modules")]
)
async def test_a_type_that_is_the_id_of_a_row_which_names_a_table(db, scanner, column, lookup):
    await db.execute(f"""{THINGS}
        create table {lookup} (id integer primary key, name text);
        insert into {lookup} values (4, 'song'), (7, 'film'), (9, 'poster');
        create table pins (id integer primary key, {column} integer, object_id integer);
        insert into pins select n, 4 + 3 * (n % 2), {spread(30, 1)} from generate_series(1, 200) n;
        analyze
    """)
    found = references(await scanner("discover", "--json"), "object_id")
    assert {to: line["where"] for to, line in found.items()} == {
        "songs": f"{column} = '4'",
        "films": f"{column} = '7'",
    }


async def test_an_instance_of_a_module_and_of_no_table_of_instances(db, scanner):
    await db.execute(f"""{THINGS}
        create table reminders (id integer primary key, modulename text, instance integer);
        insert into reminders select n, (array['song', 'film'])[1 + n % 2], {spread(30, 1)}
        from generate_series(1, 200) n;
        create table notes (id integer primary key, instance_id integer);
        insert into notes select n, {spread(20, 2)} from generate_series(1, 200) n;
        analyze
    """)
    done = await scanner("discover", "--json")
    assert references(done, "instance").keys() == {"songs", "films"}
    assert [line["confidence"] for line in references(done, "instance_id").values()] == ["possible"]


async def test_a_type_with_an_id_of_its_own_name_is_not_that_of_another(db, scanner):
    await db.execute(f"""{THINGS}
        create table pins (
            id integer primary key, object_type text, object_id integer, context_id integer
        );
        insert into pins
        select n, (array['song', 'film'])[1 + n % 2], {spread(30, 1)}, {spread(25, 2)}
        from generate_series(1, 200) n;
        analyze
    """)
    done = await scanner("discover", "--json")
    assert references(done, "object_id").keys() == {"songs", "films"}
    assert not references(done, "context_id")


@pytest.mark.parametrize(("column", "kind"), [("original_item_id", "bigint"), ("subject", "text")])
async def test_ids_from_one_sequence_where_a_type_tells_only_some(db, scanner, column, kind):
    await db.execute(f"""
        create table songs (id bigint primary key); create table films (id bigint primary key);
        insert into songs select 7e12 + 2 * n * n from generate_series(1, 40) n;
        insert into films select 7e12 + 2 * n * n + 1 from generate_series(1, 40) n;
        create table alerts (id integer primary key, alert_type integer, {column} {kind});
        insert into alerts select n, least(n % 10, 1),
            (7e12 + 2 * ({spread(40, 1)}) ^ 2 + least(n % 10, 1) * (n % 3 % 2))::bigint
        from generate_series(1, 300) n;
        update alerts set {column} = 7000000000005 where id = 1;
        analyze
    """)
    found = references(await scanner("discover", "--json"), column)
    assert found.keys() == {"songs", "films"}
    assert await orphans(db, found["films"]) == 1


async def test_an_archives_ids_are_those_of_its_source(db, scanner):
    await db.execute(f"""
        create table folders (id integer primary key, parent integer, title text, bytes integer);
        insert into folders select n, nullif(n / 3, 0), md5(n::text), {spread(900, 1)}
        from generate_series(1, 60) n;
        create table folders_history as
        select n as id, f.id as oldid, parent, title, {spread(900, 2)} as bytes
        from generate_series(1, 300) n join folders f on f.id = {spread(60, 3)};
        alter table folders_history add primary key (id);
        analyze
    """)
    lines = (await scanner("discover", "--json")).lines
    ours = (line for line in lines if line["table"] == "public.folders_history")
    assert {(line["column"], line.get("to")) for line in ours} == {
        ("oldid", "public.folders"),
        ("parent", "public.folders"),
    }


@pytest.mark.parametrize(
    ("column", "parent"),
    [("user_modified", "app_user"), ("enrolment", "app_enrol"), ("priorshelfid", "app_shelf")],
)
async def test_a_name_that_points_past_the_tables_prefix(db, scanner, column, parent):
    await db.execute(f"""
        create table {parent} (id integer primary key);
        insert into {parent} select generate_series(1, 40);
        create table app_marks (id integer primary key, {column} integer);
        insert into app_marks select n, {spread(25, 1)} from generate_series(1, 200) n;
        create index on app_marks ({column});
        analyze
    """)
    assert references(await scanner("discover", "--json"), column).keys() == {parent}


@pytest.mark.parametrize(("table", "claimed"), [("editions", True), ("revisions", False)])
async def test_a_row_does_not_follow_from_its_versions_documents(db, scanner, table, claimed):
    await db.execute(f"""
        create table {table} (id integer primary key, content jsonb);
        insert into {table} select n, jsonb_build_object('title', md5(n::text))
        from generate_series(1, 200) n;
        create table pages (id integer primary key, at_id integer references {table}, title text);
        insert into pages select 201 - n, n, md5(n::text) from generate_series(1, 200) n;
        analyze
    """)
    assert ("public.pages.title" in by_name(await scanner("discover", "--json"))) == claimed


@pytest.mark.parametrize(("table", "claimed"), [("posts", True), ("audit_log", False)])
async def test_a_stamp_does_not_follow_from_a_log(db, scanner, table, claimed):
    await db.execute(f"""{family(child=table)}
        alter table {table} add at timestamptz; alter table members add updated_at timestamptz;
        update {table} set at = '2025-01-01Z'::timestamptz + cents * id * interval '1 second';
        update members set updated_at = (select max(at) from {table} where member_id = members.id);
        analyze
    """)
    assert ("public.members.updated_at" in by_name(await scanner("discover", "--json"))) == claimed


async def test_the_latest_of_a_rows_times_and_its_childrens(db, scanner):
    latest = """greatest(joined_at, renamed_at, (
        select greatest(max(sent_at), max(edited_at)) from posts where member_id = members.id
    ))"""
    await db.execute(f"""{family()}
        create function moment(n integer) returns timestamptz
            return '2025-01-01Z'::timestamptz + abs(hashint4(n)) % 9000000 * interval '1 second';
        alter table posts add sent_at timestamptz, add edited_at timestamptz;
        update posts set sent_at = moment(id);
        update posts set edited_at = moment(-id) where id % 5 = 0;
        alter table members
            add joined_at timestamptz, add renamed_at timestamptz, add last_active_at timestamptz;
        update members set joined_at = moment(id + 5000) - interval '100 days',
            renamed_at = case when id % 4 = 0 then moment(id + 9000) end;
        update members set last_active_at = {latest};
        analyze
    """)
    claim = by_name(await scanner("discover", "--json"))["public.members.last_active_at"]
    assert claim["confidence"] == "possible" and await equal(db, claim, latest)


async def test_an_index_that_many_longer_ways_lack_is_named_once(db, scanner):
    await db.execute(f"""{family()}
        create table badges (id integer primary key, points integer);
        insert into badges select n, {spread(50, 1)} from generate_series(1, 40) n;
        alter table posts add badge_id integer references badges;
        update posts set badge_id = 1 + cents % 40; create index on posts (badge_id);
        update members set post_count = abs(hashint4(-id)) % 90;
        create table views (id integer primary key, post_id integer references posts);
        insert into views select n, {spread(500, 2)} from generate_series(1, 25000) n;
        analyze
    """)
    (line,) = said(await scanner("discover"), "not examined")
    assert "two steps by way of public.views (post_id)" in line and "CREATE INDEX" in line
