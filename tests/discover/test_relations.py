"""Relations that no foreign key declares, and the references that `discover` makes of them."""

import tomllib

import pytest

from tests.discover.steps import audited, audited_when_taken_up, by_name, equal, family


def pick(salt, most):
    """A number from 1 to `most` that has nothing to do with one of another salt."""
    return f"1 + abs(hashint8extended(n, {salt}) % {most})"


def counter(table, column, child, condition):
    return f"""
        alter table {table} add {column} integer;
        update {table} set {column} = (select count(*) from {child} where {condition});
    """


def references(done, confidence="sure"):
    return {
        (
            f"{line['table'].removeprefix('public.')}.{line['column']}",
            line["to"].split(".")[1],
        ): line
        for line in done.lines
        if line.get("kind") == "reference" and line["confidence"] == confidence
    }


async def assert_counts(db, done, counts):
    found = by_name(done)
    assert set(found) == {f"public.{table}.{column}" for table, column, *_ in counts}
    for table, column, child, condition in counts:
        formula = f"select count(*) from {child} where {condition}"
        assert await equal(db, found[f"public.{table}.{column}"], formula), column


@pytest.mark.parametrize("rows", [200, 2500], ids=["small tables", "sampled tables"])
async def test_columns_that_say_little_of_their_parent(db, scanner, rows):
    counts = [
        ("campaigns", "gifts", "pledges", "camp_id = campaigns.id"),
        ("donors", "given", "pledges", "uid = donors.id"),
        ("donors", "thanked", "pledges", "honours = donors.id"),
        ("donors", "signed", "pledges", "witness = donors.handle"),
        ("campaigns", "spin_offs", "campaigns c", "c.origin = campaigns.id"),
    ]
    await db.execute(f"""
        create table donors as select n as id, 'd' || n * 7 as handle
        from generate_series(1, {rows}) n;
        create table campaigns as
        select n as id, case when n % 3 = 0 then -1 else {pick(1, rows // 2)} end as origin
        from generate_series(1, {rows + 50}) n;
        create table pledges as
        select n as id, {pick(2, rows + 55)} as camp_id, {pick(3, rows)} as uid,
            {pick(4, rows)} as honours, 'd' || ({pick(5, rows)}) * 7 as witness,
            {pick(6, rows)} as weight
        from generate_series(1, {rows * 3}) n;
        alter table donors add primary key (id), add unique (handle);
        alter table campaigns add primary key (id); alter table pledges add primary key (id);
        create index on pledges (camp_id); create index on pledges (uid);
        create index on pledges (witness); create index on campaigns (origin);
        create index temporary_one on pledges (honours);
        {"".join(counter(*each) for each in counts)}
        drop index temporary_one; analyze
    """)
    done = await scanner("discover", "--json")
    await assert_counts(db, done, counts)
    found = references(done)
    assert set(found) == {
        ("pledges.camp_id", "campaigns"),
        *((f"pledges.{column}", "donors") for column in ("uid", "honours", "witness")),
        ("campaigns.origin", "campaigns"),
    }
    assert found["campaigns.origin", "campaigns"]["where"] == "origin <> -1"
    assert found["pledges.witness", "donors"]["to_column"] == ["handle"]
    assert not references(done, "possible")

    await db.execute(f"""
        create table summer_camp as select n as id, {pick(7, 9)} as size
        from generate_series(1, 40) n;
        alter table summer_camp add primary key (id); analyze summer_camp
    """)
    assert (await scanner("discover", "--json")).stdout == done.stdout


async def test_keys_of_several_columns_side_tables_and_types(db, scanner):
    counts = [
        ("shelves", "held", "boxes", "(boxes.depot, spot) = (shelves.depot, shelves.slot)"),
        ("tallies", "hits", "visits", "visits.path = tallies.address"),
        ("crew_stats", "packed", "boxes", "boxes.crew_id = crew_stats.crew_id"),
        ("crews", "notes", "remarks", "about_kind = 'c' and about_id = crews.id"),
    ]
    await db.execute(f"""
        create table shelves (depot integer, slot integer, primary key (depot, slot));
        insert into shelves select n / 20, n % 20 from generate_series(0, 159) n;
        create table crews (id serial primary key); insert into crews select generate_series(1, 90);
        create table crew_stats (crew_id integer primary key);
        insert into crew_stats select id from crews;
        create table boxes (id serial primary key, depot integer, spot integer, crew_id integer);
        insert into boxes select n, {pick(1, 8)} - 1, {pick(2, 20)} - 1, {pick(3, 90)}
        from generate_series(1, 500) n;
        create table tallies (address text primary key);
        insert into tallies select '/p/' || n from generate_series(1, 100) n;
        create table visits (id serial primary key, path text);
        insert into visits select n, '/p/' || {pick(4, 100)} from generate_series(1, 400) n;
        create table remarks (id serial primary key, about_kind text, about_id integer);
        insert into remarks select n, 'c', {pick(5, 90)} from generate_series(1, 300) n;
        insert into remarks select n, 'Box', {pick(6, 520)} from generate_series(301, 600) n;
        {"".join(counter(*each) for each in counts)} analyze
    """)
    done = await scanner("discover", "--json", "-o", "found.toml")
    await assert_counts(db, done, counts)
    found = references(done)
    assert set(found) == {
        ("boxes.depot, spot", "shelves"),
        ("boxes.crew_id", "crews"),
        ("crew_stats.crew_id", "crews"),
        ("visits.path", "tallies"),
        ("remarks.about_id", "crews"),
        ("remarks.about_id", "boxes"),
    }
    lost = "select count(*) from remarks where about_kind = 'Box' and about_id > 500"
    orphans = found["remarks.about_id", "boxes"]["differed"]
    assert orphans == await db.fetchval(lost) > 0
    await scanner("doctor", profile="found.toml")
    assert len((await scanner("audit", "--json", profile="found.toml", code=1)).lines) == orphans


async def test_a_proved_relation_leads_on_to_a_second_hop(db, scanner):
    through = "legs join trips on trips.id = legs.belongs"
    counts = [
        ("trips", "stops", "legs", "belongs = trips.id"),
        ("vans", "runs", "trips", "driven = vans.id"),
        ("vans", "drops", through, "driven = vans.id"),
    ]
    await db.execute(f"""
        create table vans (id serial primary key); insert into vans select generate_series(1, 120);
        create table trips (id serial primary key, driven integer);
        insert into trips select n, {pick(1, 120)} from generate_series(1, 300) n;
        create table legs (id serial primary key, belongs integer);
        insert into legs select n, {pick(2, 300)} from generate_series(1, 900) n;
        {"".join(counter(*each) for each in counts)} analyze
    """)
    await assert_counts(db, await scanner("discover", "--json"), counts)


async def test_references_alone_make_a_profile(db, scanner, tmp_path):
    await db.execute(f"""
        create table users (id serial primary key, token uuid unique);
        insert into users select n, md5(n::text)::uuid from generate_series(1, 60) n;
        create table "Wiki Pages" (id serial primary key, "Author Id" integer, rank integer);
        insert into "Wiki Pages" select n, {pick(1, 61)} - 1, {pick(2, 50)}
        from generate_series(1, 200) n;
        create table edits (
            id serial primary key, edit_page integer, via uuid, checked integer, user_id integer
        );
        insert into edits select n, {pick(3, 200)}, md5(({pick(4, 60)})::text)::uuid, n % 62
        from generate_series(1, 300) n;
        alter table edits add foreign key (checked) references users not valid;
        create table logins as select {pick(5, 60)} as userid from generate_series(1, 99) n;
        create table keys (id serial primary key, user_id integer references users);
        insert into keys select n, n from generate_series(1, 20) n; analyze
    """)
    done = await scanner("discover", "--json", "-o", "found.toml")
    found = references(done)
    assert set(found) == {
        ('"Wiki Pages".Author Id', "users"),
        ("edits.edit_page", '"Wiki Pages"'),
        ("edits.via", "users"),
        ("edits.checked", "users"),
        ("logins.userid", "users"),
    }
    assert not references(done, "possible")  # `edits.user_id` holds nothing
    for line in found.values():
        having = f"select count(*) from {line['table']} where exists ({line['formula']})"
        assert await db.fetchval(having) == line["agreed"]

    text = (tmp_path / "found.toml").read_text()
    assert len(tomllib.loads(text)["references"]) == 4
    assert "public.logins has a primary key" in text
    await scanner("doctor", profile="found.toml")
    audit = await scanner("audit", "--json", profile="found.toml", code=1)
    assert len(audit.lines) == found["edits.checked", "users"]["differed"] == 4


async def test_a_relation_given_by_hand(db, scanner):
    await db.execute(f"""create schema "Far Off";
        {family(child='"Far Off"."Slips"')}
        alter table "Far Off"."Slips" drop constraint "Slips_member_id_fkey";
        alter table "Far Off"."Slips" rename member_id to "a.b=c"
    """)
    assert not (await scanner("discover", "--json")).lines
    for typed in ('"Far Off"."Slips"."a.b=c"=members.id', ' slips("a.b=c") = public.MEMBERS.(ID)'):
        done = await scanner("discover", "--json", "--relation", typed)
        assert list(by_name(done)) == ["public.members.post_count"]
        assert list(references(done)) == [('"Far Off"."Slips".a.b=c', "members")]


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("posts.member_id", "CHILD.COLUMN=PARENT.COLUMN"),
        ("post.member_id=members.id", "does not exist"),
        ("posts.memberid=members.id", "member_id"),
        ("members.id=posts.member_id", "no unique key"),
        ("posts(id, cents)=members.id", "as many columns"),
        ("posts.title=members.id", "cannot be compared"),
    ],
)
async def test_a_relation_that_cannot_be_is_refused(db, scanner, typed, cause):
    await db.execute(family(rows=3) + "alter table posts add title text")
    done = await scanner("discover", "--relation", typed, code=2)
    assert "--relation" in done.stderr and cause in done.stderr


async def test_ids_that_are_kept_as_text(db, scanner):
    counts = [
        ("kites", "note_count", "notes", "object_type = 'kite' and object_id = kites.id::text"),
        ("lamps", "note_count", "notes", "object_type = 'lamp' and object_id = lamps.id::text"),
    ]
    await db.execute(f"""
        create table kites (id serial primary key); insert into kites select generate_series(1, 90);
        create table lamps (id uuid primary key);
        insert into lamps select md5(n::text)::uuid from generate_series(1, 90) n;
        create table notes (id serial primary key, object_type text, object_id text);
        insert into notes select n, 'kite', {pick(1, 90)} from generate_series(1, 300) n;
        insert into notes select n, 'lamp', md5(({pick(2, 90)})::text)::uuid
        from generate_series(301, 600) n;
        insert into notes values (601, 'kite', 'none'), (602, 'kite', '91');
        {"".join(counter(*each) for each in counts)} analyze
    """)
    done = await scanner("discover", "--json", "-o", "found.toml")
    await assert_counts(db, done, counts)
    assert set(references(done)) == {("notes.object_id", "kites"), ("notes.object_id", "lamps")}
    audit = await scanner("audit", "--json", profile="found.toml", code=1)
    assert [line["key"] for line in audit.lines] == [{"id": "602"}]


async def test_numbers_that_avoid_the_gaps_in_a_key_refer_to_it(db, scanner):
    await db.execute(f"""
        create table kites (id integer primary key);
        insert into kites select n from generate_series(1, 400) n where {pick(1, 3)} > 1;
        create table lamps (id integer primary key);
        insert into lamps select generate_series(1, 900);
        create table notes (id serial primary key, about integer, weight integer);
        insert into notes (about, weight)
        select n, {pick(2, 400)} from kites k (n) where n between 50 and 300;
        analyze
    """)
    done = await scanner("discover", "--json")
    assert {*references(done), *references(done, "possible")} == {("notes.about", "kites")}


async def test_random_ids_with_one_parent_and_a_type_of_any_name(db, scanner):
    await db.execute(f"""
        create table realms_v2 (id text primary key); insert into realms_v2 values (md5('r'));
        create table kites (id uuid primary key); create table lamps (id uuid primary key);
        insert into kites select md5('k' || n)::uuid from generate_series(1, 50) n;
        insert into lamps select md5('l' || n)::uuid from generate_series(1, 50) n;
        create table notes (id int primary key, home text, shelf text, thing uuid, merged_id int);
        insert into notes
        select n, md5('r'), shelf, md5(shelf || {pick(1, 50)})::uuid, n - (n % 9 = 0)::integer
        from generate_series(1, 200) n, substr('kl', 1 + n % 2, 1) shelf;
        analyze
    """)
    done = await scanner("discover", "--json")
    found = references(done) | references(done, "possible")
    assert {tie: line["where"] for tie, line in found.items()} == {
        ("notes.home", "realms_v2"): None,
        ("notes.thing", "kites"): "shelf = 'k'",
        ("notes.thing", "lamps"): "shelf = 'l'",
        ("notes.merged_id", "notes"): None,
    }


async def test_tables_with_no_keys_that_draw_their_ids_from_one_sequence(db, scanner):
    counts = [
        ("sales", "line_count", "lines", "lines.doc_id = sales.id"),
        ("purchases", "line_count", "lines", "lines.doc_id = purchases.id"),
    ]
    await db.execute(f"""
        create table ledgers as select 10000 + n as id from generate_series(1, 20) n;
        create table sales as select 10100 + n as id, 10003 as bank_id
        from generate_series(1, 300) n where {pick(1, 3)} = 1;
        create table purchases as select 10100 + n as id from generate_series(1, 300) n
        where {pick(1, 3)} > 1;
        create table lines as select n as id, 10100 + {pick(2, 300)} as doc_id
        from generate_series(1, 900) n;
        insert into lines values (901, 10999);
        alter table lines add primary key (id);
        {"".join(counter(*each) for each in counts)} analyze
    """)
    done = await scanner("discover", "--json")
    await assert_counts(db, done, counts)
    found = references(done) | references(done, "possible")
    assert {*found} == {
        ("sales.bank_id", "ledgers"),
        *(("lines.doc_id", parent) for parent in ("sales", "purchases")),
    }
    line = found["lines.doc_id", "sales"]
    lost = f"from lines where {line['where']} and not exists ({line['formula']})"
    assert (line["differed"], await db.fetchval(f"select array_agg(id) {lost}")) == (1, [901])


async def test_ids_that_are_numerics_or_the_last_part_of_a_tenants_key(db, scanner):
    counts = [("kites", "notes", "notes", "notes.kite_id = kites.id")]
    await db.execute(f"""
        create table kites (id numeric(19) primary key);
        insert into kites select generate_series(1, 90);
        create table lamps (realm text, id text, primary key (realm, id));
        insert into lamps select 'r' || n % 2, md5(n::text) from generate_series(1, 90) n;
        create table notes (id integer primary key, kite_id numeric(19), lamp_id text);
        insert into notes select n, {pick(1, 90)}, md5(({pick(2, 90)})::text)
        from generate_series(1, 300) n;
        {counter(*counts[0])} analyze
    """)
    done = await scanner("discover", "--json")
    await assert_counts(db, done, counts)
    assert {*references(done)} == {("notes.kite_id", "kites"), ("notes.lamp_id", "lamps")}


async def test_orphans_in_the_gaps_of_a_key_do_not_hide_a_reference(db, scanner):
    await db.execute(f"""
        create table tickets as select n as id from generate_series(1, 300) n where n % 8 > 0;
        create table owners as select n as id, {pick(1, 300)} as ticket_id
        from generate_series(1, 400) n;
        alter table tickets add primary key (id); alter table owners add primary key (id); analyze
    """)
    found = references(await scanner("discover", "--json"))
    orphans = await db.fetchval("select count(*) from owners where ticket_id % 8 = 0")
    assert {tie: line["differed"] for tie, line in found.items()} == {
        ("owners.ticket_id", "tickets"): orphans
    }


async def test_a_type_that_names_one_sort_of_the_parent_hides_no_others(db, scanner):
    await db.execute(f"""
        create table principals as select n as id from generate_series(1, 200) n;
        create table teams as select id from principals where id % 2 = 0;
        create table grants as
        select n as id, principal_id,
            (array['team', 'robot'])[1 + principal_id % 2] as principal_type
        from (select n, ({pick(1, 200)})::integer as principal_id from generate_series(1, 300) n) g;
        alter table principals add primary key (id); alter table teams add primary key (id);
        alter table grants add primary key (id); analyze
    """)
    found = references(await scanner("discover", "--json"))
    assert {tie: line["where"] for tie, line in found.items()} == {
        ("grants.principal_id", "principals"): None
    }


async def test_zero_is_a_reference_if_the_parent_has_it(db, scanner):
    await db.execute("""
        create table users as select n as id from generate_series(0, 9) n;
        create table shops as select n as id from generate_series(1, 9) n;
        create table rules as select n as id, 0 as user_id, 0 as shop_id
        from generate_series(1, 30) n;
        alter table users add primary key (id); alter table shops add primary key (id);
        alter table rules add primary key (id); analyze
    """)
    done = await scanner("discover", "--json")
    assert {*references(done), *references(done, "possible")} == {("rules.user_id", "users")}


async def test_names_that_were_run_together(db, scanner):
    await db.execute("""
        create table pool (poolid serial primary key, poolname text unique not null);
        insert into pool (poolname) select md5(n::text) from generate_series(1, 40) n;
        create table poolinfo (poolid integer primary key);
        insert into poolinfo select poolid from pool where poolid % 3 > 0;
        create table tape (tapeid serial primary key, sparepoolid integer, last_poolname text);
        insert into tape (sparepoolid, last_poolname)
        select 3 + n % 4 * 9, md5((1 + n % 30)::text) from generate_series(1, 200) n;
        analyze
    """)
    lines = (await scanner("discover", "--json")).lines
    found = {(each["table"], each["column"], each["to"]) for each in lines if "to" in each}
    assert found == {
        ("public.poolinfo", "poolid", "public.pool"),
        ("public.tape", "sparepoolid", "public.pool"),
        ("public.tape", "last_poolname", "public.pool"),
    }


async def test_a_key_of_two_columns_that_a_table_holds_twice(db, scanner):
    """Most children share their parent's shelf, so `child_shelf` with `name` fits too."""
    await db.execute("""
        create table shelves (shelf text primary key);
        insert into shelves select md5(n::text) from generate_series(1, 12) n;
        create table boxes (shelf text references shelves, name text, primary key (shelf, name));
        insert into boxes select md5((1 + n % 12)::text), md5((-n)::text)
        from generate_series(1, 300) n;
        create table nestings as
        select n as id, md5((1 + n % 12)::text) as shelf, md5((-n)::text) as name,
            md5((1 + n % 12)::text) as child_shelf, md5((-n - 24)::text) as child_name
        from generate_series(1, 200) n;
        alter table nestings add primary key (id), add foreign key (shelf, name) references boxes;
        analyze
    """)
    lines = (await scanner("discover", "--json")).lines
    assert {each["column"] for each in lines if "to" in each} >= {"child_shelf, child_name"}
    assert not {each["column"] for each in lines} & {"child_shelf, name", "shelf, child_name"}


async def test_a_key_that_no_index_declares_unique(db, scanner):
    await db.execute("""
        create table api_clients (id serial primary key, client_id text);
        insert into api_clients (client_id) select md5(n::text) from generate_series(1, 30) n;
        create index on api_clients (client_id);
        create table grants (id serial primary key, client_id text);
        insert into grants (client_id) select md5((1 + n % 31)::text) from generate_series(1, 93) n;
        analyze
    """)
    (line,) = (await scanner("discover", "--json", "-o", "found.toml")).lines
    assert (line["to"], line["to_column"]) == ("public.api_clients", ["client_id"])
    assert len((await scanner("audit", "--json", profile="found.toml", code=1)).lines) == 3


async def test_a_side_table_follows_its_main_table_and_not_the_other_way(db, scanner):
    await db.execute("""
        create table hosts (id integer primary key, code text not null unique, label text);
        insert into hosts select n, md5(n || 'c'), md5(n::text) from generate_series(1, 120) n;
        create table hoststatus (id integer primary key, code text not null unique, label text);
        insert into hoststatus select 300 - id, code, label from hosts;
        analyze
    """)
    lines = (await scanner("discover", "--json")).lines
    assert {line["table"] for line in lines} == {"public.hoststatus"}


async def test_a_flag_is_not_taken_for_a_part_of_a_key_that_is_always_one(db, scanner):
    await db.execute("""
        create table hosts (
            edition integer, host_id integer, probe_count integer, primary key (edition, host_id)
        );
        create table probes (id serial primary key, is_on integer, up integer, host_id integer);
        insert into probes (up, host_id)
        select 1, 1 + abs(hashint4(n)) % 100 from generate_series(1, 400) n;
        insert into hosts select 1, n, (select count(*) from probes where host_id = n)
        from generate_series(1, 100) n;
        analyze
    """)
    lines = (await scanner("discover", "--json")).lines
    assert not [line for line in lines if "probes.up" in line["formula"]]


def table(name, rows, key="id", **columns):
    """With a few rows deleted. Each column is given as the table whose ids it holds."""
    added = "".join(
        f"""alter table {name} add {column} integer;
            update {name} set {column} = ids[1 + floor(random() * cardinality(ids))]
            from (select array_agg({its_key}) as ids from {parent}) every;"""
        for column, (parent, its_key) in columns.items()
    )
    return f"""
        create table {name} ({key} integer primary key);
        insert into {name} select n from generate_series(1, {rows}) n where random() > 0.04;
        {added}
    """


async def references_in(db, scanner, *tables):
    await db.execute(f"select setseed(0.3); {''.join(tables)} analyze")
    lines = (await scanner("discover", "--json")).lines
    return {
        (line["column"], line["to"].removeprefix("public."), line["confidence"])
        for line in lines
        if line["kind"] == "reference"
    }


async def test_a_name_that_ends_in_the_letter_of_a_key_does_not_mean_that_key(db, scanner):
    found = await references_in(
        db,
        scanner,
        table("nodes", 520, "nid"),
        table("bugs", 500),
        table("needs", 400, dependson=("bugs", "id")),
    )
    assert found == {("dependson", "bugs", "possible")}


async def test_the_type_of_one_thing_is_not_sure_to_be_the_type_of_another(db, scanner):
    types = table("media_types", 30), table("logs", 400, resource_type=("media_types", "id"))
    assert "sure" not in {confidence for *_, confidence in await references_in(db, scanner, *types)}


async def test_an_id_in_step_with_a_foreign_key_is_not_sure_to_be_a_second_one(db, scanner):
    windows = """
        create table windows (window_period_id int primary key, period_id int references periods);
        insert into windows select id, id from periods;
    """
    found = await references_in(db, scanner, table("periods", 40), windows)
    assert "sure" not in {confidence for *_, confidence in found}


async def test_the_id_of_a_first_child_refers_to_that_child_and_not_to_what_it_is_named(
    db, scanner
):
    first = """
        alter table topics add first_post integer;
        update topics set first_post = (select min(id) from messages where topic_id = topics.id);
    """
    messages = table("messages", 900, topic_id=("topics", "id"))
    found = await references_in(db, scanner, table("topics", 200), messages, first)
    assert ("first_post", "messages") in {each[:2] for each in found}


async def test_a_name_follows_from_the_id_beside_it_and_not_the_id_from_the_name(db, scanner):
    await db.execute(f"""
        select setseed(0.3);
        {table("members", 200, "mid")}
        {table("notes", 900, mid=("members", "mid"))}
        alter table members add username text unique; update members set username = md5(mid::text);
        alter table notes add username text; update notes set username = md5(mid::text); analyze
    """)
    assert [*by_name(await scanner("discover", "--json"))] == ["public.notes.username"]


async def test_a_possible_reference_can_be_audited_once_its_marks_are_off(db, scanner):
    await references_in(db, scanner, table("bugs", 500), table("needs", 400, upon=("bugs", "id")))
    assert "Nothing in it is sure" in (await scanner("discover", "-o", "found.toml")).stderr
    await db.execute("update needs set upon = 999 where id = 7")
    assert len(await audited_when_taken_up(scanner)) == 1


@pytest.mark.parametrize("name", ["settings", "hosts_audio"])
async def test_a_table_is_beside_another_only_if_its_name_says_which(db, scanner, name):
    await db.execute(f"""
        create table {name} (id integer primary key, label text);
        insert into {name} select n, md5(n::text) from generate_series(1, 200) n;
        create table hosts (id integer primary key, {name}_id integer unique, label text);
        insert into hosts select 300 - id, id, label from {name} where id % 5 > 0;
        analyze
    """)
    lines = (await scanner("discover", "--json")).lines
    assert {(line["table"], line["column"], line["confidence"]) for line in lines} == {
        ("public.hosts", "label", "possible"),
        ("public.hosts", f"{name}_id", "sure"),
    }


async def test_lines_are_added_up_and_their_orders_counted_by_the_orders_state(db, scanner):
    sold = "from lines join orders on orders.id = order_id where good_id = goods.id and not is_void"
    await db.execute(f"""
        create table goods (id integer primary key, total integer, order_count integer);
        create table orders (id integer primary key, is_void boolean not null);
        create table lines (
            id serial primary key, order_id integer references orders,
            good_id integer references goods, qty integer
        );
        insert into goods select generate_series(1, 150);
        insert into orders select n, hashint4(n) % 4 = 0 from generate_series(1, 60) n;
        insert into lines (order_id, good_id, qty)
        select 1 + abs(hashint4(n)) % 60, 1 + abs(hashint4(-n)) % 150, 1 + abs(hashint8(n * 7)) % 9
        from generate_series(1, 1500) n;
        create index on lines (good_id);
        update goods set total = (select coalesce(sum(qty), 0) {sold})
                + (id % 25 = 0)::integer * (1 - id % 2 * 2),
            order_count = (select count(distinct order_id) {sold});
        analyze
    """)
    done = await scanner("discover", "--json", "-o", "found.toml")
    assert {line["column"]: (line["confidence"], line["differed"]) for line in done.lines} == {
        "total": ("sure", 6),
        "order_count": ("sure", 0),
    }
    assert await audited(db, scanner, "found.toml", done.lines) == 6


async def test_both_ends_of_a_table_that_is_named_after_their_parent(db, scanner):
    await db.execute("""
        create table albums (id integer primary key);
        insert into albums select generate_series(1, 70);
        create table album_tree (ancestor integer, descendant integer);
        insert into album_tree select n / step, n
        from generate_series(1, 70) n, unnest(array[1, 3]) step where n >= step;
        analyze
    """)
    lines = (await scanner("discover", "--json")).lines
    assert {(line["column"], line.get("to")) for line in lines} == {
        ("ancestor", "public.albums"),
        ("descendant", "public.albums"),
    }


async def test_names_in_another_language(db, scanner):
    await db.execute("""
        create table utenti (idutenti integer primary key);
        create table gruppi (idgruppi integer primary key);
        create table prenota2024 (
            idprenota integer primary key, utente_inserimento integer, idgruppo integer,
            inizio date, fine date
        );
        create table costi (idcosti integer primary key, idprenota integer, identita integer);
        insert into utenti select generate_series(1, 6);
        insert into gruppi select generate_series(1, 30);
        insert into prenota2024
        select n, 1 + abs(hashint4(n)) % 6, 1 + abs(hashint4(-n)) % 30, day, day + 7
        from generate_series(1, 200) n, cast(date '2024-01-01' + n * 7 % 300 as date) day;
        insert into costi select n, 1 + abs(hashint4(n * 3)) % 200, n % 3
        from generate_series(1, 500) n;
        analyze
    """)
    lines = (await scanner("discover", "--json")).lines
    assert {line["column"]: line.get("to", line["formula"]) for line in lines} == {
        "utente_inserimento": "public.utenti",
        "idgruppo": "public.gruppi",
        "idprenota": "public.prenota2024",
        "fine": "prenota2024.inizio + 7",
    }


TOKENS = """
    create table logins (id text primary key, handle text unique);
    insert into logins select 'lg_' || md5(n::text), 'name-' || n from generate_series(1, 60) n;
    create table crates (id text primary key);
    insert into crates select 'cr_' || md5((-n)::text) from generate_series(1, 50) n;
"""


async def test_a_unique_column_that_few_rows_fill_may_refer_to_a_smaller_table(db, scanner):
    await db.execute(f"""{TOKENS}
        create table buyers (id integer primary key, auth_id text unique);
        insert into buyers
        select n, case when n < 50 then 'lg_' || md5(n::text) end from generate_series(1, 200) n;
    """)
    found = references(await scanner("discover", "--json"), "possible")
    assert [*found] == [("buyers.auth_id", "logins")]


async def test_texts_whose_names_say_nothing(db, scanner):
    await db.execute(f"""{TOKENS}
        create table marks (id integer primary key, reporter text, origin text, note text);
        insert into marks
        select n, 'name-' || {pick(1, 25)},
            case when n % 3 = 0 then 'lg_' || md5(({pick(2, 60)})::text)
                else 'cr_' || md5((-({pick(3, 50)}))::text) end,
            'name-' || {pick(4, 25)}
        from generate_series(1, 300) n;
        create index on marks (reporter);
    """)
    assert {*references(await scanner("discover", "--json"), "possible")} == {
        ("marks.reporter", "logins"),
        ("marks.origin", "logins"),
        ("marks.origin", "crates"),
    }


async def test_a_number_that_no_index_declares_unique_is_a_key_for_its_name(db, scanner):
    await db.execute(f"""
        create table aisles (id uuid primary key, number integer);
        insert into aisles select md5(n::text)::uuid, n from generate_series(1, 30) n;
        create table sales (id integer primary key, aisle_number integer, till_id integer);
        insert into sales select n, {pick(1, 30)}, {pick(2, 30)} from generate_series(1, 300) n;
    """)
    done = await scanner("discover", "--json", "-o", "found.toml")
    assert [*references(done) | references(done, "possible")] == [("sales.aisle_number", "aisles")]
    await db.execute("update sales set aisle_number = 99 where id = 7")
    done = await scanner("audit", "--json", profile="found.toml", code=1)
    assert [line["key"] for line in done.lines] == [{"id": "7"}]


async def test_random_ids_of_several_lengths_may_have_several_parents(db, scanner):
    await db.execute(f"""{TOKENS}
        create table vans (id text primary key);
        insert into vans select 'vehicle_' || md5(n || 'v') from generate_series(1, 20) n;
        create table marks (id integer primary key, origin text);
        insert into marks
        select n, case when n % 4 = 0 then 'vehicle_' || md5(({pick(2, 20)}) || 'v')
            else 'cr_' || md5((-({pick(3, 50)}))::text) end
        from generate_series(1, 300) n;
    """)
    assert {*references(await scanner("discover", "--json"), "possible")} == {
        ("marks.origin", "vans"),
        ("marks.origin", "crates"),
    }


async def test_a_text_may_hold_the_code_of_the_table_that_it_names(db, scanner):
    await db.execute("""
        create table delivery_modes (id integer primary key, code text);
        insert into delivery_modes values (1, 'van'), (2, 'bike'), (3, 'post');
        create table parcels (id integer primary key, mode text);
        insert into parcels
        select n, (array['van', 'bike'])[1 + abs(hashint4(n)) % 2] from generate_series(1, 90) n;
    """)
    done = await scanner("discover", "--json")
    assert [*references(done, "possible")] == [("parcels.mode", "delivery_modes")]


async def test_a_type_may_be_called_as_its_id_is(db, scanner):
    await db.execute(f"""
        create table vans (id integer primary key);
        create table crates (id integer primary key);
        create table van_crates (id integer primary key);
        insert into vans select generate_series(1, 50);
        insert into crates table vans;
        insert into van_crates table vans;
        create table resources (name text primary key);
        insert into resources values ('van'), ('crate'), ('driver');
        create table notes (id integer primary key, resource text, resource_id integer, type text);
        insert into notes
        select n, (array['van', 'crate'])[1 + n % 2], {pick(1, 50)},
            (array['van.crate', 'crate.sealed'])[1 + n % 2]
        from generate_series(1, 300) n;
    """)
    done = await scanner("discover", "--json", "--table", "notes")
    assert {*references(done)} == {("notes.resource_id", "vans"), ("notes.resource_id", "crates")}


async def test_a_uuid_may_be_kept_without_its_hyphens(db, scanner):
    count = ("lamps", "note_count", "notes", "lamp_id::uuid = lamps.id")
    await db.execute(f"""
        create table lamps (id uuid primary key);
        insert into lamps select md5(n::text)::uuid from generate_series(1, 90) n;
        create table notes (id integer primary key, lamp_id text);
        insert into notes select n, md5(({pick(1, 90)})::text) from generate_series(1, 300) n;
        insert into notes values (301, md5('gone')); {counter(*count)} analyze
    """)
    done = await scanner("discover", "--json", "-o", "found.toml")
    await assert_counts(db, done, [count])
    audit = await scanner("audit", "--json", profile="found.toml", code=1)
    assert [line["key"] for line in audit.lines] == [{"id": "301"}]
