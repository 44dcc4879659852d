"""The forum and the real engine behind blocking calls, since Hypothesis's rules cannot await."""

from tests.support.lanes import catalog_page, retry_page, rollover_page, source_page

PAGES = {
    "source": lambda db, binding, size, now: source_page(db, binding, {"counts": size}, now),
    "retry": retry_page,
    "catalog": catalog_page,
    "rollover": rollover_page,
}
TABLES = """
select oid::regclass::text from pg_class
where relkind = 'r' and relnamespace::regnamespace::text in ('public', 'scanner')
    and relname not in ('migrations', 'profiles', 'watches')
order by 1
"""
# Sequences ignore rollbacks, so the count of rows written survives the abort that it causes.
TRIPWIRE = """
create sequence writes minvalue 0;
create table tripwire (at_write integer, how text);
create table first_cursors as table scanner.cursors;
create function trip() returns trigger language plpgsql set search_path = public as $$
declare wire tripwire;
begin
    select * into wire from tripwire;
    if found and nextval('writes') = wire.at_write then
        execute format('select pg_%s_backend(pg_backend_pid()), pg_sleep(60)', wire.how);
    end if;
    return null;
end $$;
"""
WAITING = """
select
    array(select owner_id::integer from scanner.retries where reason = 'drift') as drift_retries,
    array(select owner_id::integer from scanner.retries where reason = 'catalog')
        as catalog_retries,
    array(
        select scope_id::integer from scanner.catalog
        union select scope_id::integer from scanner.catalog_inbox
    ) as scopes
"""
# Damage to a member who does not exist yet is a new member who arrives broken.
WRITES = {
    "damage": """
        with joined as (
            insert into due select $1, '-infinity'
            where not exists (select from members where id = $1)
        )
        insert into members values ($1, 99) on conflict (id) do update set post_count = 99""",
    "lock": "select from members where id = $1 for update",
    "change_one": "select scanner.catalog_changed('forum', $1::integer::text)",
    "change_all": "select scanner.catalog_changed('forum'), $1::integer",
}


class World:
    pages = PAGES

    def __init__(self, run, forum, **profile):
        self.run, self.forum, self.db = run, forum, forum.db
        self.engine = run(forum.engine(**profile))
        self.writers = [run(self.db.connect()) for _ in range(2)]
        self.tables = run(self.db.column(TABLES))
        self.execute(TRIPWIRE)
        for table in self.tables:
            self.execute(
                f"create trigger trip after insert or update or delete on {table}"
                " for each row execute function trip()"
            )
        # Jitter decides the order of retries, and a failing sequence has to replay exactly.
        backoff = self.value("select pg_get_functiondef('scanner.backoff'::regproc)")
        self.execute(backoff.replace("random()", "0.5"))

    def execute(self, statement, *arguments, on=None):
        self.run((on or self.db).execute(statement, *arguments))

    def value(self, query, *arguments):
        return self.run(self.db.fetchval(query, *arguments))

    def reset(self):
        for writer in self.writers:
            self.execute("rollback", on=writer)
        self.execute("; ".join(f"delete from {table}" for table in ["tripwire", *self.tables]))
        self.execute("insert into scanner.cursors table first_cursors")

    def page(self, kind, size, now):
        return self.run(self._page(kind, size, now))

    def _page(self, kind, size, now):
        return self.pages[kind](self.engine.database, self.engine.binding, size, now)

    def tripped_page(self, kind, size, now, at_write, how):
        """The page's result, and whether it wrote enough rows to be cancelled or terminated."""
        self.execute("insert into tripwire select $1, $2 from setval('writes', 0)", at_write, how)
        result = self.page(kind, size, now)
        self.execute("delete from tripwire")
        return result, self.value("select last_value from writes") >= at_write

    def contents(self):
        rows = (f"select '{table} ' || t::text from {table} t" for table in self.tables)
        return sorted(self.run(self.db.column(" union all ".join(rows))))

    def jobs(self):
        query = "select id, member_id, request_key, reason from jobs order by id"
        return self.run(self.db.fetch(query))

    def waiting(self):
        return dict(self.run(self.db.fetchrow(WAITING)))
