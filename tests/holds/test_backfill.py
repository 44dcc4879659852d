"""Filling a column: the how-to, the time left, and stopping and going on."""

import os
import re
import shlex
import signal
from contextlib import suppress

import pytest
from structlog.testing import capture_logs

from scanner.cli import progress
from scanner.cli.progress import TimeLeft, progress_bars
from tests.holds.steps import background, entry, filled, table
from tests.support.waiting import until
from tests.test_docs import ROOT

ROWS = 1000
# A page stays at one row of `items` until the table `gate` is emptied.
GATE = """
create table gate as select;
create function wait_at_gate() returns trigger language plpgsql as $$
begin
    while exists (select from gate) loop perform pg_sleep(0.01); end loop;
    return new;
end $$;
create trigger wait before update on items for each row when (new.id = 700)
execute function wait_at_gate();
"""
AT_THE_GATE = """
select from pg_stat_activity where datname = current_database() and wait_event = 'PgSleep'
"""


async def stop_half_way(shop, number=signal.SIGKILL):
    sweep = await background(shop, "sweep", statement_timeout="60s")
    await until(lambda: shop.db.fetch(AT_THE_GATE))
    sweep.signal(number)
    await sweep.process.wait()
    await shop.db.execute("delete from gate")
    assert 0 < await filled(shop, "items") < ROWS
    return sweep


async def examined(shop):
    return {source["source"]: source["examined"] for source in (await shop.status())["sources"]}


async def test_the_how_to(db, cli):
    page = (ROOT / "docs/how-to/backfill.md").read_text()
    output, nulls = "", []
    cli.use(database_url=db.url)
    for kind, block in re.findall(r"^```(sh|sql|toml|text)\n(.*?)^```", page, re.S | re.M):
        if kind == "text":
            assert re.search("(?s)" + ".*".join(map(re.escape, block.split("..."))), output), output
        elif kind == "toml":
            (cli.folder / "backfill.toml").write_text(block)
        for line in block.splitlines() if kind in ("sh", "sql") else ():
            if kind == "sql":
                await db.execute(line)
            elif line.startswith("export SCANNER_PROFILE="):
                cli.use(profile=line.partition("=")[2])
            else:
                arguments = shlex.split(line, comments=True)[1:]
                output = (await cli(*arguments, code=int("# exits 1" in line))).stdout
                if arguments[0] in ("audit", "undo"):
                    nulls += await db.column("select count(*) - count(total_cents) from invoices")
    assert nulls == [0, 5000]
    assert await db.column("select count(*) from scanner.journal") == [0]


@pytest.mark.parametrize(
    ("number", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)]
)
async def test_a_stopped_sweep_is_resumed_and_no_row_is_examined_twice(shop, number, code):
    schema = table("first") + table("items", ROWS) + table("last") + GATE
    await shop.open(schema, entry("first"), entry("items"), entry("last"))
    stopped = await stop_half_way(shop, number)
    assert stopped.process.returncode == code
    assert ("--resume" in stopped.log.read_text()) == (number != signal.SIGKILL)
    assert "Traceback" not in stopped.log.read_text()

    await shop("sweep", "--resume")
    assert await examined(shop) == {"first": 200, "items": ROWS, "last": 200}
    assert {source["standing"] for source in (await shop.status())["sources"]} == {"right"}
    assert await filled(shop, "items") == ROWS

    await shop("sweep", "--resume")  # nothing is under way, so nothing old counts
    assert await examined(shop) == {"first": 400, "items": 2 * ROWS, "last": 400}


@pytest.mark.parametrize("flags", [(), ("--resume", "--until-clean")])
async def test_a_whole_sweep_follows_when_one_is_asked_for(shop, flags):
    await shop.open(table("items", ROWS) + GATE, entry("items"))
    await stop_half_way(shop)
    await shop.db.execute("update items set twice = nullif(id, 1) * 2")
    done = await shop("sweep", *flags)
    assert await filled(shop, "items") == ROWS
    assert ("--resume only finishes it" in done.stderr) == (not flags)


@pytest.mark.parametrize("change", ["undo", "formula"])
async def test_a_sweep_that_could_not_vouch_is_not_resumed(shop, change):
    await shop.open(table("items", ROWS) + GATE, entry("items"))
    await stop_half_way(shop)
    if change == "undo":
        await shop("undo", "--source", "items", "--since", "1h")
        await shop("resume", "--source", "items")
    else:
        shop.declare(entry("items", columns={"twice": "id * 3"}))
    assert "cannot resume" in (await shop("sweep", "--resume")).stderr
    assert await shop.findings() == []


async def test_status_tells_the_time_left_of_a_sweep_under_way(shop):
    await shop.open(table("items", ROWS) + GATE, entry("items"))
    await stop_half_way(shop)
    await shop.db.execute(
        "update scanner.cursors set sweep_examined = 250, sweep_started_at = now() - interval '1h'"
    )
    assert "250 of about 1,000 rows, about 3h left\n" in (await shop("status")).stdout
    (source,) = (await shop.status())["sources"]
    assert source["sweep_seconds_left"] == pytest.approx(3 * 3600, rel=0.05)

    await shop.db.execute("update scanner.cursors set advanced_at = now() - interval '20 min'")
    assert "250 of about 1,000 rows; no page for 20m\n" in (await shop("status")).stdout
    await shop("sweep", "--resume")
    (source,) = (await shop.status())["sources"]
    assert [source[f"sweep_{n}"] for n in ("seconds_left", "age_seconds")] == [None, None]


def test_the_time_left_goes_by_this_commands_recent_rate():
    left = TimeLeft()
    assert left.of("a", 9000, 20_000, now=0) is None  # an earlier command did those
    assert left.of("a", 9100, 20_000, now=10) == 1090
    for second in range(11, 300):
        seconds = left.of("a", 9100 + second, 20_000, now=second)
    assert seconds == 20_000 - 9399
    assert left.of("a", 50, 20_000, now=300) is None  # another sweep
    assert left.of("a", 30_000, 20_000, now=301) is None


async def test_the_time_left_is_on_a_terminal(shop):
    await shop.open(table("items", 20_000), entry("items"))
    ours, theirs = os.openpty()
    os.set_blocking(ours, False)
    arguments, env = ("sweep", "--duty-cycle", "10%"), {"TERM": "xterm", "COLUMNS": "120"}
    process = await shop.cli.spawn(arguments, {}, env, stdout=theirs, stderr=theirs)
    shown = bytearray()

    def shows(pattern):
        with suppress(BlockingIOError):
            shown.extend(os.read(ours, 1 << 16))
        return re.search(pattern, shown)

    try:
        await until(lambda: shows(rb"about \d+[sm] left"))
        process.terminate()
        await until(lambda: shows(rb"(?s)\x1b\[\?25h.*--resume"))  # the cursor is given back
    finally:
        os.close(ours)
        os.close(theirs)


def test_the_time_left_is_logged_with_no_terminal(monkeypatch):
    monkeypatch.setattr(progress, "_LOG_EVERY", 0)
    with capture_logs() as lines, progress_bars(logged=True) as show:
        show("shop/items", 10, 1000)
        show("shop/items", 20, 1000)
    assert [line["seconds_left"] is None for line in lines] == [True, False]
    assert lines[1].items() >= {"event": "shop/items", "done": 20, "total": 1000}.items()
