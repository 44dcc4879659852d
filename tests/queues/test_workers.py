"""From a finding to a finished job, through each real queue."""

import json
import uuid

import pytest

from tests.engine.steps import GATE, outcomes, stopped_at_gate, visit
from tests.queues.workers import WORKERS, Graphile, PgQueuer, Procrastinate
from tests.support.forum import RAISE, REPAIR, SOURCE
from tests.support.plans import explaining

RECOUNT = """
create table runs (payload jsonb);
create function recount(payload jsonb) returns void language plpgsql as $$
declare
    member integer := payload ->> 'owner';
    fault text := (select statement from faults where member_id = member);
begin
    if fault is not null then execute fault; end if;
    insert into runs values (payload);
    update members set post_count = (select count(*) from posts where member_id = member)
    where id = member;
end $$
"""
ENQUEUED, COVERED = {1: "enqueued"}, {1: "covered"}


@pytest.fixture(params=WORKERS)
def queue(request):
    return request.param


@pytest.fixture
async def worker(queue, forum):
    worker = WORKERS[queue](forum.db)
    await worker.install()
    return worker


@pytest.fixture(autouse=True)
async def _application(forum):
    await forum.db.execute(RECOUNT)
    await forum.add_members([1, 2], broken=[1])


def repair(queue, **options):
    return {"queue": queue, "task": WORKERS[queue].task} | options


async def sweep(engine, size=500):
    """What one whole sweep did, by owner."""
    page = await visit(engine, size, now=None)
    return outcomes(page) or outcomes(await visit(engine, size, now=None))


async def test_a_job_covers_until_it_starts_and_the_worker_repairs(queue, worker, forum):
    engine = await forum.engine(repair=repair(queue))
    assert await sweep(engine) == ENQUEUED
    assert await sweep(engine) == COVERED
    assert await worker.count() == 1
    receipt = await forum.db.fetchrow("select * from scanner.requests")
    assert receipt["job_id"] == await forum.db.fetchval(f"select id::text from {worker.table}")

    await forum.fault([1], GATE)
    async with stopped_at_gate(forum, worker.work()):
        assert await sweep(engine) == ENQUEUED
        assert await sweep(engine) == COVERED
    await worker.work()

    payloads = [json.loads(text) for text in await forum.db.column("select payload from runs")]
    assert len(payloads) == 2
    first = {"owner": "1", "request_key": receipt["request_key"], "reason": "drift"}
    assert first | {"metadata": {"source": "counts"}} in payloads
    assert await sweep(engine) == {}


async def test_a_dead_job_covers_nothing(queue, worker, forum):
    engine = await forum.engine(repair=repair(queue))
    await sweep(engine)
    await forum.fault([1], RAISE)
    await worker.allow_one_attempt()
    await worker.work()
    assert await worker.count() == (0 if queue == "outbox" else 1)
    assert await sweep(engine) == ENQUEUED


DUE = {"procrastinate": "scheduled_at", "pgqueuer": "execute_after", "graphile": "run_at"}


@pytest.mark.parametrize("queue", DUE)
async def test_a_job_covers_only_if_it_is_due_within_an_hour(queue, worker, forum):
    engine = await forum.engine(repair=repair(queue))
    await sweep(engine)
    for minutes, outcome in ((59, COVERED), (61, ENQUEUED)):
        await forum.db.execute(f"update {worker.table} set {DUE[queue]} = now() + '{minutes} min'")
        assert await sweep(engine) == outcome


async def test_other_reasons_and_other_profiles_get_jobs_of_their_own(queue, worker, forum):
    engine = await forum.engine(repair=repair(queue))
    await sweep(engine)
    await forum.db.execute("insert into due values (1, now() - interval '1 day')")
    assert (await engine.rollover())["enqueued_count"] == 1
    assert await sweep(await forum.engine(name="other", repair=repair(queue))) == ENQUEUED
    assert await worker.count() == 3


@pytest.mark.parametrize("queue", ["procrastinate", "pgqueuer", "graphile", "oban"])
async def test_a_receipt_for_another_task_or_owner_covers_nothing(queue, worker, forum):
    task = "it's a \\ $sql$ :now {owner_type} $1 --"
    assert await sweep(await forum.engine(repair=repair(queue, task=task))) == ENQUEUED
    assert await sweep(await forum.engine(repair=repair(queue, task=task))) == COVERED
    engine = await forum.engine(repair=repair(queue))
    assert await sweep(engine) == ENQUEUED

    await forum.damage([2])
    await forum.db.execute("update scanner.requests set owner_id = '2'")
    assert await sweep(engine) == {1: "enqueued", 2: "enqueued"}
    await forum.db.execute("update scanner.requests set job_id = 'not a number'")
    assert await sweep(engine) == {1: "enqueued", 2: "enqueued"}


async def test_the_profiles_own_lock_applies(queue, worker, forum):
    engine = await forum.engine(repair=repair(queue, lock=REPAIR["lock"]))
    await forum.hold("select from members where id = 1 for update")
    assert await sweep(engine) == {1: "busy"}
    assert await worker.count() == 0


async def test_awkward_owners_reach_the_queue_and_are_covered(queue, worker, forum):
    await forum.db.execute("create table tags (name text primary key)")
    names = ["it's", 'a "b" \\', "żółć\n", "null", ""]
    await forum.db.execute("insert into tags select unnest($1::text[])", names)
    source = SOURCE | {"table": "tags", "check": "select name as owner from page"}
    engine = await forum.engine(
        owners={"table": "tags"}, sources=[source], rollover=None, repair=repair(queue)
    )
    for _ in range(4):
        assert (await engine.scan())["ok"]
    assert (await forum.cursor())["examined"] > len(names)
    assert await worker.count() == len(names)


async def test_pending_does_not_read_a_deep_queue(queue, worker, forum, monkeypatch):
    await forum.add_members(range(3, 51), broken=range(1, 51))
    engine = await forum.engine(repair=repair(queue))
    await sweep(engine)
    await forum.db.execute(f"{worker.filler} from generate_series(1, 5000) n; analyze")
    touched = explaining(monkeypatch)
    assert await sweep(engine) == dict.fromkeys(range(1, 51), "covered")
    partition = await forum.db.fetchval(
        f"select relname from pg_class where oid = (select tableoid from {worker.table} limit 1)"
    )
    assert touched[partition] == 50


GRANTS = {
    "procrastinate": """
        grant select, insert on procrastinate_jobs to {role};
        grant insert on procrastinate_events to {role};
        grant usage on procrastinate_jobs_id_seq, procrastinate_events_id_seq to {role}""",
    "pgqueuer": """
        grant select, insert on pgqueuer to {role};
        grant insert on pgqueuer_log to {role};
        grant usage on pgqueuer_id_seq to {role}""",
    "graphile": """
        alter role {role} bypassrls;
        grant usage on schema graphile_worker to {role};
        grant select, insert, update on all tables in schema graphile_worker to {role}""",
    "pg-boss": """
        grant usage on schema pgboss to {role};
        grant select on pgboss.queue to {role};
        grant select, insert on pgboss.job to {role}""",
    "oban": "grant select, insert on oban_jobs to {role}",
    "outbox": "",
}


async def test_the_manuals_grants_are_enough(queue, worker, forum, cli):
    role = f"daemon_{uuid.uuid4().hex}"
    await forum.db.execute(
        f"create role {role} login password 'test'; grant select on members, posts to {role};"
        + GRANTS[queue].format(role=role)
    )
    cli.use(profile=forum.profile(repair=repair(queue), rollover=None))
    await cli("install", "--grant", role, database_url=forum.db.url)
    url = f"postgresql://{role}:test@{forum.db.url.rpartition('@')[2]}"
    assert (await cli("once", "scan", database_url=url)).json["enqueued_count"] == 1


async def test_a_running_procrastinate_job_can_retry_beside_its_twin(forum):
    worker = Procrastinate(forum.db)
    await worker.install()
    engine = await forum.engine(repair=repair("procrastinate"))
    await sweep(engine)
    calls = []

    async def fail_once(**payload):
        calls.append(payload)
        if len(calls) == 1:
            assert await sweep(engine) == ENQUEUED
            raise RuntimeError("try again")

    await worker.work(handler=fail_once, retry=1)
    assert await forum.db.column("select status from procrastinate_jobs") == ["succeeded"] * 2


async def test_procrastinate_options_leave_the_search_path_as_it_was(forum):
    await forum.db.execute(
        """
        create schema "Job's";
        create table paths (path text);
        create function note_path() returns trigger language plpgsql as $$
        begin insert into public.paths values (current_setting('search_path')); return null; end $$
        """
    )
    await Procrastinate(forum.db).install()
    await Procrastinate(forum.db).install(options='-c search_path="Job\'s"')
    options = {"schema": '"Job\'s"', "queue_name": "slow", "priority": -3}
    engine = await forum.engine(repair=repair("procrastinate", **options))
    await forum.db.execute(
        "create trigger note after insert on scanner.requests execute function note_path()"
    )
    assert [await sweep(engine), await sweep(engine)] == [ENQUEUED, COVERED]
    job = await forum.db.fetchrow('select queue_name, priority from "Job\'s".procrastinate_jobs')
    assert tuple(job) == ("slow", -3)
    assert await forum.db.fetchval("select count(*) from procrastinate_events") == 0
    assert await forum.db.column("table paths") == [await forum.db.fetchval("show search_path")]


async def test_pgqueuer_options_and_log(forum):
    await PgQueuer(forum.db).install()
    await forum.db.execute(
        "create schema work; alter table pgqueuer set schema work;"
        "alter table pgqueuer_log set schema work"
    )
    engine = await forum.engine(repair=repair("pgqueuer", schema="Work", priority=4))
    assert [await sweep(engine), await sweep(engine)] == [ENQUEUED, COVERED]
    rows = await forum.db.fetch(
        "select j.priority, l.status from work.pgqueuer j join work.pgqueuer_log l on job_id = j.id"
    )
    assert list(map(tuple, rows)) == [(4, "queued")]


async def test_graphile_options_and_a_waiting_retry_keeps_its_attempts(forum):
    await Graphile(forum.db).install("--schema", "work")
    options = {"schema": "work", "queue_name": "slow", "priority": 7}
    engine = await forum.engine(repair=repair("graphile", **options))
    await sweep(engine)
    await forum.fault([1], RAISE)
    await Graphile(forum.db).command("--once", "--schema", "work")
    assert await sweep(engine) == COVERED
    rows = await forum.db.fetch("select queue_name, priority, attempts from work.jobs")
    assert list(map(tuple, rows)) == [("slow", 7, 1)]
