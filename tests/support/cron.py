"""The reference application as it was under pg_cron, with work in progress."""

from pathlib import Path

from tests.support.servers import Server
from tests.support.waiting import missing

SCAN, ROLLOVER = "barbelic-stats-backfill-scan", "lift-guild-pr-overview-snapshot-rollover"
OLD_TABLES = [f"stats_maintenance_{name}" for name in ("cursors", "retries", "requests", "catalog")]
# The users are numbered in key order. A sweep has passed 2, and a catalog pass has passed 4.
OLD_WORLD = f"""
create extension pg_cron;
select cron.schedule('{SCAN}', '* * * * *', 'select 1');
select cron.schedule('{ROLLOVER}', '*/5 * * * *', 'select 2');
select cron.schedule('unrelated', '0 0 1 1 *', 'select 3');
create view nth as select id, row_number() over (order by id) as n from auth.users;
create table stats_maintenance_cursors as
select 'owners' as source, 40 as calls, 900 as examined, (select id from nth where n = 2) cursor_id,
    (select id from nth where n = 6) watermark_id, 7 as sweep, now() as last_finished_at;
create table stats_maintenance_retries as
select id as user_id, now() as next_attempt_at, 'rollover:2030-01-01' as request_key,
    'busy' as last_error
from nth where n = 1;
create table stats_maintenance_requests as
select id as user_id, 'drift:parts:7:start' as request_key, 12 as job_id, 3 as target_version
from nth where n = 2;
create table stats_maintenance_catalog as
select '00000000-0000-0000-0000-000000000000'::uuid as scope_id, seeded_id('t') as latest_token,
    seeded_id('t') as scan_token, (select id from nth where n = 4) cursor_id, now() as changed_at
"""


def cron_server():
    """pg_cron is Debian's, so this is Debian's server whichever the other tests use."""
    server = Server({"shared_preload_libraries": "pg_cron", "cron.use_background_workers": "on"})
    for library in sorted(Path("/usr/lib/postgresql").glob("*/lib/pg_cron.so")):
        server.binaries = library.parent.parent / "bin"
        return server
    return missing("Debian's postgresql-15-cron")
