"""A plan that has been through an editor, and files that are no plan."""

import json

import pytest

from scanner.errors import ScannerError
from scanner.plan_file.lines import LONGEST_LINE
from scanner.plan_file.reading import read_plan
from tests.declared.shop import COUNT
from tests.plans.steps import DAMAGED, POSTS, RIGHT, counts, planned

DATABASE = {"name": "shop", "oid": 1, "cluster": "1"}
HEADER = json.dumps({"scanner_plan": 1, "id": "a" * 16, "database": DATABASE, "definitions": {}})
ROW = {"profile": "shop", "source": "posts", "kind": "wrong", "stored": {"n": "é"}}
ONE, TWO = (json.dumps(ROW | {"key": {"id": id}, "expected": {"n": None}}) for id in "12")
WHOLE = f"{HEADER}\n{ONE}\n{TWO}\n"


def read(tmp_path, content):
    path = tmp_path / "fix.plan"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    with read_plan(path) as plan:
        return plan.header, [(part.label, part.rows, sorted(part.changes())) for part in plan.parts]


EDITED = {
    "bom and crlf": "\ufeff" + WHOLE.replace("\n", "\r\n"),
    "blank lines": f"\n{HEADER}\n \t\n{ONE}  \n\n{TWO}",
    "reordered": f"{TWO}\n{ONE}\n\ufeff{HEADER}\n",
    "repeated": WHOLE * 2,
    "reformatted": WHOLE + json.dumps(json.loads(ONE), sort_keys=True, ensure_ascii=False),
}
REFUSED = {
    "utf-16": (WHOLE.encode("utf-16"), "UTF-16"),
    "utf-16 with no mark": (WHOLE.encode("utf-16-le"), "UTF-16"),
    "cut short": (WHOLE[:-9], "line 3: it is cut short"),
    "empty": ("", "not a plan"),
    "an audit": (f"{ONE}\n{TWO}\n", "no header"),
    "a profile": ('name = "shop"\n', "not a plan"),
    "other json": ("[1, 2]\n", "not a plan"),
    "nested": ("[" * 100_000, "not a plan"),
    "a conflict": (f"{HEADER}\n<<<<<<< HEAD\n{ONE}\n", "line 2: it is not a line of a plan"),
    "a number": (WHOLE.replace('"2"', "2"), r"line 3: .*key\.id"),
    "two plans": (WHOLE + HEADER.replace("aaaa", "bbbb"), "line 4: it is another plan's"),
    "two values": (WHOLE + ONE.replace("null", '"5"'), "line 4: .*other values for id=1"),
    "a later format": (WHOLE.replace('plan": 1', 'plan": 2'), "upgrade"),
}


@pytest.mark.parametrize("name", EDITED)
def test_an_edited_plan_reads_the_same(tmp_path, name):
    assert read(tmp_path, EDITED[name]) == read(tmp_path, WHOLE)


@pytest.mark.parametrize("name", REFUSED)
def test_a_refusal_names_its_cause(tmp_path, name):
    content, cause = REFUSED[name]
    with pytest.raises(ScannerError, match=cause):
        read(tmp_path, content)


def test_an_oversized_line_is_refused(tmp_path):
    with pytest.raises(ScannerError, match="line 4: it has over"):
        read(tmp_path, WHOLE + "x" * (LONGEST_LINE + 1))


@pytest.mark.installed
async def test_a_fault_in_the_last_line_is_refused_before_any_write(shop):
    await shop.open(POSTS, COUNT)
    path = await planned(shop)
    *first, last = path.read_text().splitlines()
    for line in (last[:-5], last.replace('"id"', '"no"'), last.replace("wrong", "extra")):
        path.write_text("\n".join([*first, line]))
        assert "line 4" in (await shop("apply", path, "--page-size", 1, code=2)).stderr
    assert "cannot read it" in (await shop("apply", "nothing.plan", code=2)).stderr
    assert await counts(shop) == DAMAGED
    path.write_bytes("\r\n\r\n".join(reversed([*first, last])).encode("utf-8-sig"))
    await shop("apply", path)
    assert await counts(shop) == RIGHT
