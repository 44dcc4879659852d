"""A sure claim is one that could be left to write. The rest are only possible, or no claim."""

import tomllib

import pytest

from tests.discover.steps import COUNT, by_name, equal, family


def spread(n, salt, column="id"):
    return f"1 + abs(hashint4({column} * 31 + {salt})) % {n}"


async def claims(scanner):
    return by_name(await scanner("discover", "--json", "-o", "found.toml"))


def let_write(tmp_path):
    path = tmp_path / "found.toml"
    text = path.read_text().replace('\naction = "report"\n', "\n")
    path.write_text(text.replace("careful = true", "careful = false"))


THREADS = f"""
    create table people (id integer primary key);
    insert into people select generate_series(1, 50);
    create table threads (id integer primary key, author_id integer references people);
    insert into threads select id, {spread(50, 1)} from generate_series(1, 300) id;
    create table replies (
        id integer primary key, thread_id integer references threads,
        author_id integer references people, kind integer
    );
    create index on replies (thread_id);
    insert into replies select id, {spread(300, 2)}, {spread(50, 3)}, {spread(6, 4)}
    from generate_series(1, 1200) id;
"""
LATEST = "(select author_id from replies where thread_id = threads.id order by id desc limit 1)"
DATA = {
    "replies.author_id": """update replies r set author_id = t.author_id from threads t
        where t.id = thread_id and r.id % 4 > 0""",
    "threads.author_id": f"update threads set author_id = {LATEST} where id % 5 > 0",
    "threads.kind": """alter table threads add kind integer; update threads set kind =
        (select min(kind) from replies where thread_id = threads.id) + (id % 9 = 0)::integer""",
    "threads.is_restricted": """alter table threads add is_restricted boolean; update threads set
        is_restricted = exists (select from replies where thread_id = threads.id and kind = 1)
            or id % 30 = 0""",
}


@pytest.mark.parametrize("column", DATA)
async def test_a_person_a_type_or_a_permission_is_data(db, scanner, column):
    await db.execute(f"{THREADS} {DATA[column]}; analyze")
    assert f"public.{column}" not in await claims(scanner)


async def test_a_name_that_says_latest_is_believed(db, scanner):
    await db.execute(f"""{THREADS} alter table threads add last_author_id integer references people;
        update threads set last_author_id = {LATEST}; analyze""")
    assert (await claims(scanner))["public.threads.last_author_id"]["confidence"] == "sure"


async def test_a_possible_copy_is_commented_out_with_its_reason(db, scanner, tmp_path):
    await db.execute(f"""{family()}
        alter table members add rate integer; update members set rate = {spread(900, 1)};
        alter table posts add rate integer;
        update posts p set rate = m.rate from members m where m.id = member_id; analyze
    """)
    claim = (await claims(scanner))["public.posts.rate"]
    assert claim["confidence"] == "possible" and "snapshot" in claim["doubts"][0]
    text = (tmp_path / "found.toml").read_text()
    assert [entry["table"] for entry in tomllib.loads(text)["derived"]] == ["public.members"]
    entry = text[text.index("# [[derived]]") :].split("\n\n")[0]
    (taken,) = tomllib.loads("\n".join(line[2:] for line in entry.splitlines()))["derived"]
    assert taken["columns"] == {"rate": claim["formula"]}


async def test_a_copy_that_writes_leaves_orphans_alone(db, scanner, tmp_path):
    await db.execute(f"""
        create table shelves (id integer primary key, room_id integer);
        insert into shelves select id, {spread(40, 1)} from generate_series(1, 100) id;
        create table books (id serial primary key, shelf_id integer, room_id integer);
        insert into books (shelf_id, room_id) select id, room_id
        from shelves, generate_series(1, 4);
        analyze
    """)
    assert (await claims(scanner))["public.books.room_id"]["confidence"] == "sure"
    let_write(tmp_path)
    await db.execute("delete from shelves where id = 7; update books set room_id = 0 where id = 1")
    await db.execute("insert into books (room_id) values (3)")  # on no shelf
    await scanner("install", profile="found.toml")
    await scanner("sweep", profile="found.toml", code=None)
    assert await db.column("select key ->> 'id' from scanner.journal") == ["1"]


async def test_a_side_tables_absent_rows_are_told_from_children_with_no_parent(db, scanner):
    await db.execute(f"""{family()}
        create table member_stats as select id as member_id, post_count from members;
        alter table member_stats add primary key (member_id);
        alter table members drop post_count;
        alter table posts drop constraint posts_member_id_fkey;
        insert into posts (member_id) values (999), (7);
        delete from member_stats where member_id = 7;
        delete from members where id between 20 and 24;
        analyze
    """)
    await claims(scanner)
    done = await scanner(
        "audit", "--json", "--source", "member_stats", profile="found.toml", code=1
    )
    assert [(line["kind"], line["owner"]) for line in done.lines] == [("missing", "7")]


async def test_counters_that_have_drifted_together_each_come_from_the_rows(db, scanner):
    received = """select count(*) from posts p join likes l on l.post_id = p.id
        where p.member_id = members.id"""
    await db.execute(f"""{family()}
        create table likes (id integer primary key, post_id integer references posts);
        insert into likes select id, {spread(800, 1)} from generate_series(1, 4000) id;
        create index on likes (post_id);
        alter table posts add like_count integer; alter table members add likes_received_count int;
        update posts set like_count = (select count(*) from likes where post_id = posts.id);
        update members set likes_received_count = ({received});
        delete from likes where id % 20 = 0; analyze
    """)
    assert await equal(db, (await claims(scanner))["public.members.likes_received_count"], received)


@pytest.mark.parametrize("stored", ["0", "null", "post_count + (id % 5 > 0)::integer"])
async def test_a_count_that_is_wrong_in_most_rows_is_possible_by_its_name(db, scanner, stored):
    await db.execute(f"{family()} update members set post_count = {stored}; analyze")
    claim = (await claims(scanner))["public.members.post_count"]
    assert claim["confidence"] == "possible"
    assert await equal(db, claim, "select count(*) from posts where member_id = members.id")


TAGS = f"""
    create table tags (id integer primary key, num_tasks integer, num_done integer);
    create table tasks (id integer primary key, is_done boolean not null);
    create table task_tags (
        task_id integer references tasks, tag_id integer references tags,
        primary key (tag_id, task_id)
    );
    insert into tags select generate_series(1, 120);
    insert into tasks select id, {spread(3, 1)} = 1 from generate_series(1, 400) id;
    insert into task_tags select {spread(400, 2)}, {spread(120, 3)} from generate_series(1, 900) id
    on conflict do nothing;
"""
LINKED = "select count(*) from task_tags join tasks t on t.id = task_id where tag_id = tags.id"


async def test_a_count_through_a_join_table_and_not_of_its_events(db, scanner):
    await db.execute(f"""{TAGS}
        create table actions (id serial primary key, tag_id integer references tags);
        insert into actions (tag_id) select tag_id from task_tags; create index on actions (tag_id);
        update tags set num_tasks = ({LINKED}), num_done = ({LINKED} and is_done); analyze
    """)
    found = await claims(scanner)
    assert "task_tags" in found["public.tags.num_tasks"]["formula"]
    assert await equal(db, found["public.tags.num_done"], f"{LINKED} and is_done")
    assert {claim["confidence"] for claim in found.values()} == {"sure"}


async def test_two_readings_that_no_name_tells_apart_are_only_possible(db, scanner):
    await db.execute(f"""{family(count="amount")}
        create table notes as table posts;
        alter table notes add foreign key (member_id) references members;
        create index on notes (member_id); analyze
    """)
    claim = (await claims(scanner))["public.members.amount"]
    assert claim["confidence"] == "possible" and "another reading" in claim["doubts"][0]


async def test_when_it_finds_little_it_says_what_to_do(db, scanner):
    await db.execute(f"""create table pages (id integer primary key, view_count integer);
        insert into pages select id, {spread(90, 1)} from generate_series(1, 200) id""")
    said = (await scanner("discover")).stderr
    assert "looks derived: public.pages.view_count" in said
    assert "It looked for counts" in said and "[[derived]]" in said


async def test_the_output_is_the_same_whatever_the_size_of_a_page(db, scanner):
    await db.execute(f"""{THREADS} {TAGS}
        update tags set num_tasks = ({LINKED}) + (id % 9 = 0)::integer, num_done = ({LINKED});
        analyze
    """)
    runs = [
        await scanner("discover", "--page-size", size, env={"PYTHONHASHSEED": size})
        for size in ("1", "5000")
    ]
    assert runs[0].stdout == runs[1].stdout and "num_tasks" in runs[0].stdout


async def test_a_part_of_another_column_is_sure_only_by_its_name(db, scanner):
    await db.execute("""
        create table users (id integer primary key, login text, email text, domain text);
        insert into users
        select n, md5(n::text), md5(n::text) || '@' || n % 30 || '.test', n % 30 || '.test'
        from generate_series(1, 200) n
    """)
    found = {name: claim["confidence"] for name, claim in (await claims(scanner)).items()}
    assert found == {"public.users.login": "possible", "public.users.domain": "sure"}


@pytest.mark.parametrize(
    ("change", "confidence"),
    [
        ("", "sure"),
        ("update lines set album_id = 999 where id = 5", "possible"),
        ("update lines set track_id = null, album_id = null where id % 9 = 0", "possible"),
        (
            "update lines set title = md5(track_id::text), code = md5((-track_id)::text)",
            "possible",
        ),
        ("alter table lines rename track_id to bonus_track_id", "possible"),
    ],
    ids=["always the same", "not always", "optional", "beside snapshots", "by a role"],
)
async def test_a_copied_id_is_sure_only_where_it_can_be_no_snapshot(
    db, scanner, change, confidence
):
    await db.execute(f"""
        create table tracks (id integer primary key, album_id integer, title text, code text);
        insert into tracks select n, abs(hashint4(n)) % 40, md5(n::text), md5((-n)::text)
        from generate_series(1, 100) n;
        create table lines (
            id serial primary key, track_id integer references tracks, album_id integer,
            title text, code text
        );
        insert into lines (track_id, album_id)
        select id, album_id from tracks, generate_series(1, 3);
        {change}; analyze
    """)
    found = by_name(await scanner("discover", "--json"))
    assert [line["confidence"] for name, line in found.items() if "album" in name] == [confidence]


TICKETS = f"""
    create table tickets (id integer primary key, merged boolean not null);
    insert into tickets select id, id % 12 = 0 from generate_series(1, 300) id;
    create table notes (
        id integer primary key, ticket_id integer references tickets, at timestamptz, quantity int
    );
    insert into notes select id, {spread(300, 1)},
        timestamptz '2024-01-01' + ({spread(999999, 2)}) * interval '1 second', {spread(50, 3)}
    from generate_series(1, 1500) id;
    create index on notes (ticket_id);
"""
NOTES = "from notes where ticket_id = tickets.id"
DOUBTED = {
    "updated_at timestamptz": (f"(select max(at) {NOTES})", "row itself"),
    "quantity integer": (f"(select sum(quantity) {NOTES})", "split"),
    "note_count integer": (f"(select count(*) {NOTES} and id % 40 > 0)", "did not count"),
    "num_notes integer": (
        f"(select count(*) {NOTES}) + merged::integer * ({spread(99, 4)})",
        "go with merged",
    ),
}


@pytest.mark.parametrize("column", DOUBTED)
async def test_a_formula_that_could_write_over_right_rows_is_not_sure(db, scanner, column):
    name, (formula, doubt) = column.split()[0], DOUBTED[column]
    await db.execute(f"""{TICKETS}
        alter table tickets add {column}; update tickets set {name} = {formula}; analyze
    """)
    claim = (await claims(scanner))[f"public.tickets.{name}"]
    assert claim["confidence"] == "possible" and doubt in " ".join(claim["doubts"]), claim


@pytest.mark.parametrize(("step", "confidence"), [(1, "possible"), (2, "sure")])
async def test_whole_lists_are_sure_only_if_rows_have_left_them(db, scanner, step, confidence):
    await db.execute(f"""
        create table cards (id integer primary key, board_id integer, position integer);
        insert into cards select id, board, row_number() over (partition by board order by id)
        from (select id, {spread(60, 1)} as board from generate_series(1, 600, {step}) id) c;
        analyze
    """)
    assert (await claims(scanner))["public.cards.position"]["confidence"] == confidence


@pytest.mark.parametrize(("column", "confidence"), [("depth", "sure"), ("retry_depth", "possible")])
async def test_a_depth_is_sure_only_by_a_plain_name(db, scanner, column, confidence):
    await db.execute(f"""
        create table nodes (id int primary key, parent_id int references nodes, {column} int);
        insert into nodes select id, nullif(id / 3, 0), floor(log(3, id) + 1e-9)
        from generate_series(1, 300) id; analyze
    """)
    assert (await claims(scanner))[f"public.nodes.{column}"]["confidence"] == confidence


async def test_a_row_does_not_follow_from_the_log_of_its_changes(db, scanner):
    await db.execute("""
        create table goals (id integer primary key, title text);
        insert into goals select n, md5(n::text) from generate_series(1, 100) n;
        create table audit_log (id serial primary key, goal_id int references goals, details jsonb);
        insert into audit_log (goal_id, details)
        select id, jsonb_build_object('title', case n when 2 then title else md5(title) end)
        from goals, generate_series(1, 2) n order by n; analyze
    """)
    assert not await claims(scanner)
    await db.execute("alter table audit_log rename to drafts")
    assert [*by_name(await scanner("discover", "--json"))] == ["public.goals.title"]


async def test_an_id_is_not_sure_through_a_table_that_its_column_does_not_mean(db, scanner):
    await db.execute(f"""
        create table coupons as select generate_series(1, 60) as id;
        create table coupon_shelves as select id, {spread(25, 1)} as shop_id from coupons;
        create table sales as
        select row_number() over () as id, id as coupon_id, shop_id
        from coupon_shelves, generate_series(1, 4);
        alter table coupons add primary key (id); alter table coupon_shelves add primary key (id);
        alter table sales add primary key (id); analyze
    """)
    assert (await claims(scanner))["public.sales.shop_id"]["confidence"] == "possible"


@pytest.mark.parametrize(("rows", "confidence"), [(24, "possible"), (120, "sure")])
async def test_a_latest_child_is_sure_only_with_enough_rows(db, scanner, rows, confidence):
    await db.execute(f"""{family(rows=rows)}
        alter table members add last_post_id integer;
        update members set last_post_id = (select max(id) from posts where member_id = members.id)
    """)
    found = await claims(scanner)
    assert found["public.members.last_post_id"]["confidence"] == confidence
    assert found["public.members.post_count"]["confidence"] == "sure"


async def test_of_two_relations_away_only_a_count_or_a_sum_is_sure(db, scanner):
    below = (
        "from threads join replies on thread_id = threads.id where threads.author_id = people.id"
    )
    await db.execute(f"""{THREADS}
        alter table replies add cents integer; update replies set cents = {spread(9000, 7)};
        alter table people add max_cents integer, add total_cents integer;
        update people set (max_cents, total_cents) = (select max(cents), sum(cents) {below});
        analyze
    """)
    found = await claims(scanner)
    assert found["public.people.total_cents"]["confidence"] == "sure"
    assert "two relations away" in found["public.people.max_cents"]["doubts"][0]


async def test_a_counter_that_is_nearly_always_0_is_possible_by_its_name(db, scanner):
    await db.execute("""
        create table recipes (id integer primary key, fork_count integer not null);
        create table forks (id serial primary key, recipe_id integer references recipes);
        insert into recipes select n, 0 from generate_series(1, 60) n;
        insert into forks (recipe_id) select unnest(array[3, 3, 9, 14, 14, 14, 22, 31, 40]);
        update recipes set fork_count = (select count(*) from forks where recipe_id = recipes.id);
        update recipes set fork_count = 1 where id in (5, 11, 17, 25, 33, 45, 52);
        analyze
    """)
    claim = (await claims(scanner))["public.recipes.fork_count"]
    assert (claim["confidence"], claim["differed"]) == ("possible", 7)
    assert await equal(db, claim, "select count(*) from forks where recipe_id = recipes.id")


async def test_a_latest_id_follows_from_its_rows_key_and_not_the_key_from_it(db, scanner):
    latest = "select id from files where key = file_sets.key order by made desc limit 1"
    await db.execute(f"""
        create table files (id uuid primary key, key text not null, made timestamptz not null);
        insert into files
        select md5(id::text)::uuid, 'file-' || {spread(80, 1)}, to_timestamp({spread(10**9, 2)})
        from generate_series(1, 500) id;
        create index on files (key);
        create table file_sets (id serial primary key, key text not null unique, latest_id uuid);
        insert into file_sets (key) select distinct key from files order by 1;
        update file_sets set latest_id = ({latest});
        analyze
    """)
    found = await claims(scanner)
    assert list(found) == ["public.file_sets.latest_id"]
    assert await equal(db, found["public.file_sets.latest_id"], latest)


@pytest.mark.parametrize(("column", "confidence"), [("authors", "sure"), ("opens", "possible")])
async def test_a_count_of_distinct_ids_that_differs_needs_its_name(db, scanner, column, confidence):
    await db.execute(f"""{THREADS}
        update replies set author_id = 1 + author_id % 6;
        alter table threads drop author_id, add {column} integer;
        update threads set {column} = (
            select count(distinct author_id) from replies where thread_id = threads.id
        ) + (id % 11 = 0)::integer * (id % 3 * 2 - 1);
        analyze
    """)
    assert (await claims(scanner))[f"public.threads.{column}"]["confidence"] == confidence


async def test_an_archive_of_a_table_is_no_copy_to_keep_in_step(db, scanner):
    await db.execute(f"""{family()}
        create table posts_history as select * from posts where id % 5 > 0;
        alter table posts_history rename id to post_id;
        alter table posts_history add id serial primary key;
        alter table posts_history add foreign key (post_id) references posts;
        analyze
    """)
    assert list(await claims(scanner)) == ["public.members.post_count"]


async def test_a_flag_of_0_and_1_over_large_families(db, scanner):
    await db.execute("""
        create table disks (id integer primary key, has_blocks smallint not null);
        insert into disks select n, (n % 9 = 0)::integer from generate_series(1, 180) n;
        create table blocks (id serial primary key, disk_id integer references disks);
        insert into blocks (disk_id) select id from disks, generate_series(1, 1600 + id)
        where has_blocks = 1;
        create index on blocks (disk_id);
        update disks set has_blocks = 0 where id = 9;
        analyze
    """)
    (claim,) = (await claims(scanner)).values()
    assert claim["differed"] == 1
    assert await equal(db, claim, "(id % 9 = 0)::integer")


async def test_a_count_over_two_hops_that_differs_needs_its_name(db, scanner):
    below = "from threads t join replies on thread_id = t.id where t.author_id = people.id"
    await db.execute(f"""{THREADS}
        alter table people add extent integer;
        update people set extent = (select count(*) {below}) + (id % 16 = 0)::integer * 40;
        analyze
    """)
    assert (await claims(scanner))["public.people.extent"]["confidence"] == "possible"


async def test_a_count_of_an_unnamed_sort_that_many_rows_differ_from_is_not_sure(db, scanner):
    await db.execute(family(count="post_number"))
    await db.execute("""
        alter table posts add kind integer;
        update posts set kind = abs(hashint4(id * 5)) % 3;
        update members set post_number = (
            select count(*) from posts where member_id = members.id and kind = 1
        );
        update members set post_number = abs(post_number - 1) where id % 5 = 0;
        analyze
    """)
    claim = by_name(await scanner("discover", "--json"))["public.members.post_number"]
    assert "kind = 1" in claim["formula"] and "may lack a rule" in claim["doubts"][0]


@pytest.mark.parametrize(
    ("column", "confidence"), [("position", "sure"), ("sort_order", "possible")]
)
async def test_a_sort_order_may_have_repeats(db, scanner, column, confidence):
    await db.execute(f"""
        create table cards (id serial primary key, board_id integer, {column} integer);
        insert into cards (board_id, {column})
        select board, place from generate_series(1, 60) board, generate_series(1, 8) place;
        update cards set {column} = 1 where id % 97 = 0; analyze
    """)
    claim = by_name(await scanner("discover", "--json"))[f"public.cards.{column}"]
    assert (claim["confidence"], bool(claim["differed"])) == (confidence, True)


async def test_an_average_of_integers_may_be_cut(db, scanner):
    await db.execute(family())
    formula = "select sum(cents) / count(*) from posts where member_id = members.id"
    await db.execute("alter table members add avg_cents integer")
    await db.execute(f"update members set avg_cents = ({formula})")
    claim = by_name(await scanner("discover", "--json"))["public.members.avg_cents"]
    assert await equal(db, claim, formula), claim


@pytest.mark.parametrize(
    ("column", "confidence"), [("last_post_at", "sure"), ("last_password_change", "possible")]
)
async def test_the_last_of_something_else_may_only_coincide(db, scanner, column, confidence):
    await db.execute(f"""{family()}
        alter table posts add at timestamptz;
        update posts set at = to_timestamp(abs(hashint4(id)));
        alter table members add {column} timestamptz;
        update members set {column} = (select max(at) from posts where member_id = members.id);
        analyze
    """)
    assert (await claims(scanner))[f"public.members.{column}"]["confidence"] == confidence


@pytest.mark.parametrize(("null", "confidence"), [("not null", "sure"), ("null", "possible")])
async def test_an_id_from_a_parent_that_a_row_may_lack_is_not_sure(db, scanner, null, confidence):
    await db.execute(f"""
        create table floors (id integer primary key);
        insert into floors select generate_series(1, 12);
        create table shelves (id integer primary key, floor_id integer not null references floors);
        insert into shelves select n, 1 + abs(hashint4(n)) % 12 from generate_series(1, 60) n;
        create table items (
            id integer primary key, shelf_id integer {null} references shelves,
            floor_id integer references floors
        );
        insert into items select n, id, floor_id
        from generate_series(1, 300) n join shelves on id = 1 + abs(hashint4(-n)) % 60;
        analyze
    """)
    claim = by_name(await scanner("discover", "--json"))["public.items.floor_id"]
    assert claim["confidence"] == confidence, claim


async def test_a_snapshot_is_of_the_parent_and_not_of_another_snapshot(db, scanner):
    await db.execute("""
        create table goods (id integer primary key, barcode text);
        insert into goods select n, md5(n::text) from generate_series(1, 60) n;
        create table sales (
            id integer primary key, good_id integer references goods, barcode text
        );
        create table counts (like sales including all, foreign key (good_id) references goods);
        insert into sales select n, 1 + n % 40, md5((1 + n % 40)::text)
        from generate_series(1, 41) n;
        insert into counts select n, 1 + n % 60, md5((1 + n % 60)::text)
        from generate_series(1, 300) n;
        update goods set barcode = 'new' || id where id % 20 = 0;
        analyze
    """)
    claim = by_name(await scanner("discover", "--json"))["public.counts.barcode"]
    assert claim["formula"].startswith("select goods.barcode from"), claim


@pytest.mark.parametrize(
    ("column", "confidence"), [("has_notes", "sure"), ("is_noted", "possible")]
)
async def test_a_flag_that_differs_is_sure_only_if_it_says_has(db, scanner, column, confidence):
    await db.execute(f"""{TICKETS}
        delete from notes where ticket_id % 5 < 2; alter table tickets add {column} boolean;
        update tickets set {column} = exists (select {NOTES}) <> ({spread(25, 5)} = 1); analyze
    """)
    assert (await claims(scanner))[f"public.tickets.{column}"]["confidence"] == confidence


@pytest.mark.parametrize(
    ("column", "confidence"), [("total_price", "possible"), ("amount_paid", "sure")]
)
async def test_a_price_is_not_sure_as_the_sum_of_its_payments(db, scanner, column, confidence):
    await db.execute(f"""{family("bills", "payments", "parts")}
        alter table bills drop parts, add {column} integer;
        update bills set {column} = (select sum(cents) from payments where member_id = bills.id);
        analyze
    """)
    assert (await claims(scanner))[f"public.bills.{column}"]["confidence"] == confidence


async def test_a_status_is_not_sure_as_a_count(db, scanner):
    await db.execute(family(count="post_status"))
    assert (await claims(scanner))["public.members.post_status"]["confidence"] == "possible"


async def test_a_count_of_some_children_that_is_0_is_no_unfilled_count_of_all(db, scanner):
    await db.execute(f"{family(count='spam_post_count')} update members set spam_post_count = 0")
    assert not by_name(await scanner("discover", "--json"))


@pytest.mark.parametrize(
    ("column", "confidence"), [("published", "possible"), ("is_published", "sure")]
)
async def test_a_time_may_be_set_because_its_flag_is(db, scanner, column, confidence):
    await db.execute(f"""
        create table pages as select id, {spread(3, 1)} > 1 as {column},
            case when {spread(3, 1)} > 1 then now() - id * interval '1 hour' end as published_at
        from generate_series(1, 200) id;
        alter table pages add primary key (id)
    """)
    assert (await claims(scanner))[f"public.pages.{column}"]["confidence"] == confidence


@pytest.mark.parametrize("column", ["pw_hash", "PasswordHash"])
async def test_a_password_is_never_claimed(db, scanner, column):
    await db.execute(f"""
        create table logins as select id, 'user' || id as login, md5('user' || id) as "{column}"
        from generate_series(1, 200) id;
        alter table logins add primary key (id)
    """)
    assert f"public.logins.{column}" not in by_name(await scanner("discover", "--json"))


async def test_a_key_does_not_follow_from_the_rows_that_refer_to_it(db, scanner):
    await db.execute(f"""
        create table plans (id integer primary key, handle text unique, last_bill_id integer);
        insert into plans select n, md5(n::text) from generate_series(1, 120) n;
        create table bills (id integer primary key, plan_handle text references plans (handle));
        insert into bills select id, md5(({spread(120, 1)})::text) from generate_series(1, 900) id;
        create index on bills (plan_handle);
        update plans set last_bill_id = (select max(id) from bills where plan_handle = handle);
        analyze
    """)
    assert [*await claims(scanner)] == ["public.plans.last_bill_id"]


async def test_a_name_speaks_for_a_table_whose_words_are_run_together(db, scanner):
    await db.execute(f"""{family(child="forumposts")}
        create table forumvisits as select id, member_id from forumposts;
        alter table forumvisits add primary key (id); create index on forumvisits (member_id);
        alter table forumvisits add foreign key (member_id) references members; analyze
    """)
    claim = (await claims(scanner))["public.members.post_count"]
    assert claim["confidence"] == "sure" and "forumposts" in claim["formula"]


@pytest.mark.parametrize(
    ("column", "confidence"), [("post_count", "sure"), ("edit_count", "possible")]
)
async def test_a_count_that_many_rows_differ_from_has_to_name_its_rows(
    db, scanner, column, confidence
):
    await db.execute(f"""{family(count=column)}
        update members set {column} = {column} + 2 * (id % 2) - 1 where {spread(4, 1)} = 1; analyze
    """)
    assert (await claims(scanner))[f"public.members.{column}"]["confidence"] == confidence


async def test_a_persons_name_follows_from_their_id_though_it_has_drifted(db, scanner):
    await db.execute(f"""
        create table users as select id, 'u' || id * 7 as login from generate_series(1, 200) id;
        alter table users add primary key (id), add unique (login);
        create table boats as select id, {spread(200, 1)} as owner_id, '' as owner_login
        from generate_series(1, 400) id;
        alter table boats add primary key (id); update boats set owner_login = 'u' || owner_id * 7;
        update users set login = 'new' || md5(login) where id % 20 = 0; analyze
    """)
    found = await claims(scanner)
    assert "public.boats.owner_id" not in found and found["public.boats.owner_login"]["differed"]


async def test_a_drifted_count_is_not_hidden_by_a_column_that_follows_from_it(db, scanner):
    await db.execute(f"""{family()}
        update members set post_count = post_count + 2 * (id % 2) - 1 where {spread(12, 1)} = 1;
        alter table members add quota integer, add posts_left integer;
        update members set quota = 20 + {spread(50, 2)};
        update members set posts_left = quota - post_count; analyze
    """)
    found = await claims(scanner)
    assert await equal(db, found["public.members.post_count"], COUNT)
    assert "rests on" in found["public.members.posts_left"]["doubts"][0]
