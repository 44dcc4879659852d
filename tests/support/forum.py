"""A small schema with integer keys that has nothing to do with the stats application.

Members cache their post count. The repair queues a row in `jobs`; a test makes it misbehave for
some owners by putting them in `faults`.
"""

import json

from tests.support.waiting import until

SCHEMA = """
create table members (id integer primary key, post_count integer not null default 0);
create table posts (id bigint generated always as identity primary key, member_id integer not null);
create index on posts (member_id);
create table jobs (
    id bigint generated always as identity primary key,
    member_id integer not null, request_key text, reason text, metadata jsonb,
    started boolean not null default false
);
create index on jobs (member_id);
create table due (
    member_id integer primary key, next_at timestamptz not null,
    attempts integer not null default 0, last_error text
);
create index on due (next_at, member_id);
create table faults (member_id integer primary key, statement text not null);
create function misbehave() returns trigger language plpgsql as $$
declare fault text := (select statement from faults where member_id = new.member_id);
begin
    if fault is not null then execute fault; end if;
    return new;
end $$;
create trigger misbehave before insert on jobs for each row execute function misbehave();
"""
CHECK = """
select p.id as owner from page p
where p.post_count <> (select count(*) from posts where member_id = p.id)
"""
SOURCE = {"name": "counts", "table": "members", "check": CHECK}
REPAIR = {
    "lock": "select m.id as owner from members m join request r on r.owner = m.id"
    " for no key update of m skip locked",
    "pending": "select member_id as owner from jobs join request on owner = member_id"
    " where not started",
    "sql": "insert into jobs (member_id, request_key, reason, metadata)"
    " select * from request returning member_id as owner, id as job_id",
}
RECOUNT = (
    "update members m set post_count = (select count(*) from posts where member_id = m.id)"
    " from request r where r.owner = m.id"
)
IN_PLACE = {"lock": REPAIR["lock"], "sql": RECOUNT}
ROLLOVER = {
    "table": "due",
    "owner": "member_id",
    "due": "next_at",
    "attempts": "attempts",
    "error": "last_error",
}
RAISE = "do 'begin raise exception ''no repair today''; end'"


def _toml(value):
    if isinstance(value, dict):
        pairs = (f"{_toml(key)} = {_toml(item)}" for key, item in value.items() if item is not None)
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False)


def write_profile(folder, **changes):
    """The forum's profile, with top-level keys replaced (or, if None, left out)."""
    document = {"name": "forum", "owners": {"table": "members"}, "sources": [SOURCE]}
    document |= {"repair": REPAIR, "rollover": ROLLOVER, **changes}
    path = folder / f"{document['name']}.toml"
    path.write_text("".join(f"{k} = {_toml(v)}\n" for k, v in document.items() if v is not None))
    return path


class Forum:
    def __init__(self, db, folder, engines):
        self.db, self.folder, self.engines = db, folder, engines

    async def create(self):
        await self.db.execute(SCHEMA)
        return self

    def profile(self, **changes):
        return write_profile(self.folder, **changes)

    async def engine(self, statement_timeout="30s", lock_timeout="50ms", **changes):
        profile = self.profile(**changes)
        return await self.engines.open(self.db, profile, statement_timeout, lock_timeout)

    async def add_members(self, ids, broken=()):
        await self.db.execute("insert into members select unnest($1::integer[])", list(ids))
        await self.damage(broken)

    async def damage(self, ids):
        await self.db.execute("update members set post_count = 99 where id = any($1)", list(ids))

    async def fault(self, ids, statement=RAISE):
        """Run the statement whenever one of these members' jobs is queued."""
        await self.db.execute(
            "insert into faults select unnest($1::integer[]), $2", list(ids), statement
        )

    async def hold(self, statement):
        """Run the statement in another connection's transaction, and leave that open."""
        other = await self.db.connect()
        await other.execute(f"begin; {statement}")
        return other

    async def jobs(self):
        return await self.db.column("select member_id from jobs order by 1")

    async def until_jobs(self, expected):
        async def reached():
            return await self.jobs() == expected

        await until(reached)

    async def retries(self):
        rows = await self.db.fetch("select * from scanner.retries order by owner_id::integer")
        return {int(row["owner_id"]): row for row in rows}

    async def cursor(self, source="counts"):
        return await self.db.fetchrow("select * from scanner.cursors where source = $1", source)
