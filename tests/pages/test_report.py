"""`scanner report`: what its page says, and how that looks in a real browser."""

import html
import re
import shlex

import pytest

from tests.discover.steps import family
from tests.support.browser import browser

TABLES = """
create table shelves (id int primary key, books int, label text, created_at timestamptz);
create table books (id int primary key, shelf_id int, place int, pages int);
create index on books (shelf_id);
insert into shelves select n, 0, 'ok', '2024-01-01Z'::timestamptz + (400 - n) * interval '24h'
from generate_series(1, 400) n;
insert into books select row_number() over (), id, n, 100
from shelves, generate_series(1, 1 + id * id % 7) n;
update shelves s set books = (select count(*) from books where shelf_id = s.id);
analyze;
"""
COUNT = """
[[derived]]
name = "counts"
table = "shelves"
action = "report"
columns.books = "select count(*) from books where shelf_id = shelves.id"
"""
LABEL = """
[[derived]]
name = "labels"
table = "shelves"
columns.label = "'ok'"
"""
EVERY_KIND = f"""
[owners]
table = "shelves"
[[sources]]
name = "by_hand"
table = "shelves"
check = "select id as owner, 'secret ' || id as detail from page where id in (8, 9)"
{COUNT}{LABEL}
[[derived]]
name = "places"
table = "books"
together = "shelf_id"
query = "select id, shelf_id, rank() over (partition by shelf_id order by id) place from books"
[[derived]]
table = "days"
query = "select id as shelf, (created_at at time zone 'UTC')::date as day, 1 as n from shelves"
[[references]]
table = "books"
column = "shelf_id"
to = "shelves"
[[rules]]
name = "has_pages"
table = "books"
require = "pages > 0"
[[rules]]
name = "light"
table = "books"
together = "shelf_id"
require = "sum(pages) < 5000"
show.pages = "sum(pages)"
[[rules]]
name = "keyless"
table = "notes"
require = "n > 0"
[[rules]]
name = "has_a_place"
table = "books"
require = "place > 0"
[[rules]]
name = "divides"
table = "shelves"
require = "1 / (id - 5) < 9"
"""
DAMAGE = """
create table notes as select n from generate_series(0, 50) n;
create table days (shelf int, day date, n int, primary key (shelf, day));
insert into days select id, created_at at time zone 'UTC', 1 from shelves where id > 3;
insert into days values (999, '2020-02-02', 1);
update shelves set books = books + 987000 + id where id <= 40;
update shelves set label = (array[
    null, '', 'NULL', '<script>alert(1)</script>' || repeat('secret', 900), E'שלום\\u202e'
])[id] where id <= 5;
update books set place = 77 where id = 500;
update books set pages = 0 where id = 7;
update books set pages = 9000 where id = 30;
insert into books values (9001, 4242, 1, 100);
"""


class Library:
    def __init__(self, db, cli):
        self.db, self.cli, self.file = db, cli.use(database_url=db.url), cli.folder / "out.html"

    async def report(self, profile, *flags, code=1):
        """The page's words. With no profile, it is discovered."""
        if profile:
            (self.cli.folder / "p.toml").write_text(f'name = "library"\n{profile}')
            flags = (*flags, "--profile", "p.toml")
        self.done = await self.cli("report", "-o", self.file, *flags, code=code)
        self.html = self.file.read_text()
        words = re.sub(r"(?s)<style>.*</style>|<[^>]*>", "", self.html)
        return " ".join(html.unescape(words).split())

    @property
    def bars(self):
        return [int(n.replace(",", "")) for n in re.findall(r"<title>([\d,]+)<", self.html)]

    @property
    def commands(self):
        found = re.findall(r'class="command"[^>]*>scanner (.*?)<', self.html)
        return [shlex.split(html.unescape(each)) for each in found]


@pytest.fixture
async def library(db, cli):
    await db.execute(TABLES)
    return Library(db, cli)


async def test_it_says_how_much_and_since_when(library):
    await library.db.execute("update shelves set books = books + id where id <= 40")
    text = await library.report(COUNT, "--page-size", 7)
    assert "40 rows hold a wrong value: 10.0% of 400 rows checked" in text
    assert "books is too high in 40 rows, by up to 40. In all, it is 820 too high." in text
    assert "created_at runs from 2024-12-26 to 2025-02-03" in text
    assert re.findall(r"id=(\d+)", text) == ["40", "39", "38", "37", "36"]
    assert sum(library.bars[-5:]) == sum(library.bars) == 40
    assert await library.db.fetchval("select to_regnamespace('scanner')") is None


async def test_with_no_time_the_chart_goes_by_the_keys_own_order(library):
    await library.db.execute("alter table shelves drop created_at")
    await library.db.execute("update shelves set books = 99 where id between 91 and 109")
    assert "id runs from 91 to 109" in await library.report(COUNT)
    assert [n for n, count in enumerate(library.bars) if count] == [9, 10]


async def test_with_no_profile_it_discovers_one_and_its_commands_work(library):
    await library.db.execute("update shelves set books = books + 1 where id % 50 = 0")
    await library.db.execute(family("crates", "bottles", "bottle_count", rows=3))
    text = await library.report(None)
    assert "shelves.books wrong 8 rows hold a wrong value" in text
    assert "public.crates.bottle_count" in text
    discover, audit, plan = library.commands[:3]
    await library.cli(*discover)
    assert len((await library.cli(*audit, code=1)).stdout.splitlines()) == 8
    assert "8 to write" in (await library.cli(*plan)).stdout


async def test_a_doubtful_claim_is_shown_and_calls_no_row_wrong(library):
    await library.db.execute("update books set shelf_id = id + 900 where id % 5 < 2")
    await library.db.execute("alter table shelves drop books; analyze")
    text = await library.report(None, code=0)
    assert "Nothing was checked" in text
    assert "books.shelf_id → public.shelves possible In the sample" in text


async def test_a_key_with_few_first_values_has_a_bar_for_each(library):
    await library.db.execute(
        'create table stock (shop text collate "C", id int, label text, primary key (shop, id));'
        "insert into stock select shop, n, case when shop = 'b' and n < 4 then 'x' else 'ok' end "
        "from unnest('{a,b,C}'::text[]) shop, generate_series(1, 50) n"
    )
    text = await library.report(LABEL.replace("shelves", "stock"))
    assert "They are in 1 of 3 parts of the table, where shop is b" in text
    assert sorted(library.bars) == [0, 0, 3]


async def test_the_default_profile_counts_once_it_is_named(db, cli):
    cli.use(database_url=db.url)
    assert "Nothing was checked" in (await cli("report", "-o", "a.html")).stdout
    assert "stats/" in (await cli("report", "-o", "a.html", profile="stats", code=2)).stderr


async def test_every_kind_of_source_is_told_worst_first(library):
    await library.db.execute(DAMAGE)
    text = await library.report(EVERY_KIND)
    wanted = [
        "40 rows hold a wrong value",
        "5 rows hold a wrong value",
        "3 rows are missing, 1 row should not be there",
        "2 problems were found",
        "What is right has_a_place right",
        "What could not be checked divides unknown 1 row could not be checked",
    ]
    assert sorted(wanted, key=text.index) == wanted
    for part in ("1 group breaks the rule", "1 row points to a row", '{"pages": 9', "id=500 77"):
        assert part in text
    assert library.html.count("<svg") == 8  # all but the table with no key
    assert "<script" not in library.html
    for odd in ("id=1 NULL", "id=2 empty", 'id=3 "NULL"', "… cut from", "\\u202e right to left"):
        assert odd in text


async def test_no_values_leaves_out_all_that_rows_hold(library):
    await library.db.execute(DAMAGE)
    failing = LABEL.replace("labels", "casts").replace("'ok'", "(label || id)::int::text")
    profile = EVERY_KIND.replace("'secret ' || id", "'sec' || 'ret'") + failing
    text = await library.report(profile, "--no-values")
    assert "books is too high in 40 rows." in text and "its check fails" in text
    for value in ("987", "secret", "4242", "2024-", "2025-", "id=", "שלום", "invalid input"):
        assert value not in text


async def test_it_says_right_only_when_it_knows(library):
    assert "Everything that was checked is right" in await library.report(COUNT, code=0)
    gone = COUNT + LABEL.replace("shelves", "gone")
    text = await library.report(gone, code=2)
    assert "Nothing wrong was found, but 1 check could not finish" in text
    assert "the table gone does not exist" in text
    assert "It covers only COUNTS" in await library.report(gone, "--source", "COUNTS", code=0)


async def test_the_worst_tenant_comes_first_and_only_the_worst_are_in_detail(library):
    await library.db.execute(
        "".join(
            f"create schema t{n}; create table t{n}.shelves (id int primary key, label text);"
            f"insert into t{n}.shelves select generate_series(1, {n if n > 2 else 0});"
            for n in range(1, 30)
        )
    )
    text = await library.report(f'schemas = "t*"\n{LABEL}')
    assert "What is wrong shelves.label in t29 29 problems" in text
    assert "in t3 3 problems" in text and "shelves.label in 2 schemas right" in text
    assert library.html.count("<article") == 25
    assert library.commands[0][-2:] == ["--schema", "t29"]


async def test_a_run_that_fails_leaves_the_file_as_it_was(library):
    await library.report(COUNT, code=0)
    before = library.html
    await library.report(COUNT, "--source", "nope", code=2)
    assert library.html == before
    for output, message in (("p.toml", "will not replace"), ("no/a.html", "No such file")):
        assert message in (await library.cli("report", "-o", output, code=2)).stderr
    assert {path.name for path in library.cli.folder.iterdir()} == {"p.toml", "out.html"}


async def test_it_reads_well_at_both_widths_in_light_and_dark(library, tmp_path):
    await library.db.execute(DAMAGE)
    await library.report(EVERY_KIND)
    async with browser(tmp_path / "chromium") as tab:
        for width in (1200, 360):
            await tab.open(library.file.as_uri(), width)
            await tab.until_text("Found 56 problems in 9 of 11 checks", "Made by")
            for scheme in ("light", "dark"):
                await tab.use_scheme(scheme)
                assert await tab.serious_faults() == {}
                root = "document.documentElement"
                assert await tab.evaluate(f"{root}.scrollWidth <= {root}.clientWidth")
            assert await tab.evaluate("performance.getEntriesByType('resource').length") == 0
