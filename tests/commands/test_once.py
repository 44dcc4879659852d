import asyncpg
import pytest

from tests.support.forum import SOURCE


def counts(report):
    return report["examined_count"], report["enqueued_count"], report["failed_count"]


async def test_scan_prints_one_line_and_logs_the_owners(forum, scanner):
    await forum.add_members(range(60), broken=[7])
    done = await scanner("once", "scan")
    assert (done.json["ok"], done.json["profile"], done.json["source"]) == (True, "forum", "counts")
    assert counts(done.json) == (50, 1, 0)
    assert counts(done.json["retry"]) == (0, 0, 0)
    assert '"owners": ["7"]' in done.stderr


async def test_a_busy_owner_makes_the_call_not_ok(forum, scanner):
    await forum.add_members(range(5), broken=[1, 2])
    await forum.hold("update members set post_count = 5 where id = 2")
    report = (await scanner("once", "scan", code=1)).json
    assert (report["ok"], counts(report)) == (False, (5, 1, 1))


async def test_sizes_are_clamped_and_zero_does_nothing(forum, scanner):
    await forum.add_members(range(600))
    await forum.db.execute("insert into due select id, '2020-01-01Z' from members")
    assert counts((await scanner("once", "scan", "--page-size", 0)).json) == (0, 0, 0)
    assert (await forum.cursor())["calls"] == 0
    assert counts((await scanner("once", "scan", "--page-size", 10**30)).json) == (500, 0, 0)
    assert counts((await scanner("once", "rollover", "--limit", 0)).json) == (0, 0, 0)
    assert counts((await scanner("once", "rollover", "--limit", 99)).json) == (25, 25, 0)


@pytest.mark.parametrize("now", ["2030-03-04T23:30:00", "2030-03-05 08:30+09"])
async def test_now_fixes_the_clock_whatever_the_zone_of_the_process(forum, scanner, now):
    await forum.add_members([1])
    await forum.db.execute("insert into due values (1, '2030-03-04Z')")
    await scanner("once", "rollover", "--now", now, env={"TZ": "America/Anchorage"})
    assert await forum.db.column("select request_key from jobs") == ["rollover:2030-03-04"]


async def test_pause_status_and_resume(forum, scanner):
    await forum.add_members(range(60), broken=[1])
    await forum.fault([1])
    await scanner("once", "scan", code=1)
    await scanner("pause", "--reason", "[red]deploy\x1b[2J")
    assert (await scanner("once", "scan")).json["paused"] is True

    (profile,) = (await scanner("status", "--json")).json["profiles"]
    assert (profile["paused"], profile["sources"][0]["examined"]) == (True, 50)
    assert profile["retries"]["oldest"][0]["owner"] == "1"
    text = (await scanner("status")).stdout
    assert r"paused ([red]deploy\x1b[2J)" in text
    assert "no repair today" in text

    await scanner("resume")
    assert (await scanner("once", "scan", code=None)).json["examined_count"] == 10


async def test_a_broken_check_is_a_failed_call(forum, scanner):
    await forum.add_members([1])
    forum.profile(sources=[{**SOURCE, "check": "select nope as owner from page"}])
    assert "nope" in (await scanner("once", "scan", code=1)).json["error"]


async def test_printed_install_needs_no_database_and_can_be_repeated(forum, cli):
    script = (await cli("install", "--print", profile=forum.profile())).stdout
    with pytest.raises(asyncpg.UndefinedTableError):
        await forum.cursor()
    await forum.db.execute(script)
    await forum.db.execute(script)
    await cli("once", "scan", profile=forum.profile(), database_url=forum.db.url)
