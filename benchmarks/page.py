"""The tables of results in a Markdown page. A comment in each row names the group that made it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from benchmarks.results import Figure, row

HEAD = "| Measure | Result | Goal |\n|---|---|---|"
EMPTY = "<!-- results -->\n<!-- end -->\n"
_RESULTS = re.compile(r"(?<=<!-- results -->\n).*?(?=<!-- end -->)", re.DOTALL)
_ROW = re.compile(r"^(\|.*<!-- ([\w-]+) --> \|)$", re.MULTILINE)


def replace_rows(
    page: Path,
    caption: str,
    topics: Mapping[str, Iterable[str]],
    group: str,
    figures: Sequence[Figure],
) -> None:
    """The rows of the other groups stay as they are."""
    text = page.read_text()
    rows = defaultdict(list)
    for line, name in _ROW.findall(text):
        rows[name].append(line)
    rows[group] = [f"{row(figure).removesuffix('|')}<!-- {group} --> |" for figure in figures]
    sections = [caption]
    for topic, groups in topics.items():
        if lines := [line for name in groups for line in rows[name]]:
            sections.append("\n".join([f"## {topic}\n", HEAD, *lines]))
    page.write_text(_RESULTS.sub(lambda _: "\n\n".join([*sections, ""]), text))
