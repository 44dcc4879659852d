"""What `doctor` says of writing: a read-only session, a check that writes, an unlocked repair."""

import uuid

import asyncpg
import pytest

from tests.support.advice import follow
from tests.support.database import Databases
from tests.support.forum import REPAIR, SOURCE, Forum
from tests.support.standby import Standby

RECOUNT = (
    "update members set post_count = (select count(*) from posts where member_id = members.id)"
    " from request where id = owner"
)
TOTALS = "insert into totals select owner, 1 from request"


@pytest.fixture
async def doctor(forum, cli):
    await forum.engine()

    async def run(code=0, url=forum.db.url, **changes):
        profile = forum.profile(**changes)
        return (await cli("doctor", code=code, database_url=url, profile=profile)).stdout

    return run


@pytest.fixture
async def role(forum):
    """A role's name and URL."""
    name, db = f"role_{uuid.uuid4().hex}", forum.db
    await db.execute(f"create role {name} login password '{db.server.password}'")
    return name, db.url.replace("postgres:", f"{name}:")


@pytest.mark.parametrize("whose", ["role {role}", "database {db}", "role {role} in database {db}"])
async def test_a_read_only_default_is_an_error_that_the_advice_cures(forum, doctor, role, whose):
    (name, url), db = role, forum.db
    await db.execute(f"""
        alter role {name} superuser;
        alter {whose.format(role=name, db=db.name)} set default_transaction_read_only = on
    """)
    text = await doctor(1, url)
    assert "error: " in text and "default_transaction_read_only is on" in text
    own = await asyncpg.connect(url)
    db.connections.append(own)
    await follow(own, text)
    assert await doctor(0, url, careful=True) == "forum: no problems\n"


async def test_a_standby_is_a_note(own_server, cli, tmp_path):
    async with Databases(own_server) as databases:
        db = await databases.create()
        forum = await Forum(db, tmp_path, None).create()
        await db.execute(f"alter database {db.name} set default_transaction_read_only = on")
        with Standby(own_server) as standby:
            done = await cli("doctor", database_url=standby.url(db.name), profile=forum.profile())
    assert f"note: {forum.profile()}: this server is a standby" in done.stdout


async def test_the_advised_grants_cure(forum, cli, doctor, role):
    name, url = role
    await forum.db.execute(f"""
        grant select on members, posts to {name}; alter table posts enable row level security
    """)
    query = "select member_id as id, count(*) as post_count from posts group by 1"
    entry = {"table": "members", "query": query, "missing": "insert", "extra": "delete"}
    profile = {"derived": [entry], "sources": None, "repair": None, "rollover": None}
    await cli(
        "install", "--grant", name, database_url=forum.db.url, profile=forum.profile(**profile)
    )
    await cli("forget", "forum", "--source", "counts", "--yes", database_url=forum.db.url)
    text = await doctor(1, url, **profile)
    assert await follow(forum.db, text) == [
        f"ALTER ROLE {name} BYPASSRLS;",
        f"GRANT INSERT, UPDATE (post_count), DELETE ON public.members TO {name};",
    ]
    assert await doctor(0, url, careful=True, **profile) == "forum: no problems\n"


@pytest.mark.parametrize(
    ("check", "said"),
    [
        ("with gone as (delete from jobs) select id as owner from page", "writes"),
        ("insert into jobs (member_id) select id from page returning member_id as owner", "writes"),
        ("select id as owner from members join page using (id) for share of members", "locks rows"),
    ],
)
async def test_a_check_that_writes_is_a_note(doctor, check, said):
    text = await doctor(sources=[SOURCE | {"check": check}])
    assert f"sources.counts.check: it {said}. That is allowed, but neither `audit`" in text


@pytest.mark.parametrize(
    ("repair", "said"),
    [
        ({"sql": RECOUNT}, "rewrites rows of public.members"),
        ({"sql": f"with done as ({RECOUNT}) select 1"}, "rewrites rows of public.members"),
        ({"sql": f"{TOTALS} on conflict (id) do update set n = 1"}, "rows of public.totals"),
        ({"sql": ["delete from totals", TOTALS]}, "rows of public.totals"),
        ({"sql": "select recount(owner) from request"}, "cannot be seen"),
        ({"sql": RECOUNT, "lock": REPAIR["lock"]}, None),
        ({"sql": ["select from members, request where id = owner for update", RECOUNT]}, None),
        ({"sql": REPAIR["sql"]}, None),
        ({"sql": "select owner, recount(owner) as job_id from request"}, None),
        ({"sql": "delete from posts using request where member_id = owner"}, None),
        ({"queue": "outbox"}, None),
    ],
)
async def test_a_repair_in_place_with_no_lock_is_a_note(forum, doctor, repair, said):
    await forum.db.execute("""
        create table totals (id integer primary key, n integer);
        create function recount(integer) returns integer language plpgsql as 'begin return 1; end'
    """)
    text = await doctor(repair=repair, careful=True)
    if said:
        assert text.startswith("note: ") and said in text and "Add a `lock`" in text
    else:
        assert text == "forum: no problems\n"
