"""A shop with drift, and its plan."""

import json

from tests.declared.shop import COUNT, LIKES, SALES

REPORTING = COUNT | {"action": "report"}
# Post n has n likes, and says that it has 9.
POSTS = f"""{LIKES}
insert into posts select n, 9 from generate_series(1, 3) n;
insert into likes (post_id) values (1), (2), (2), (3), (3), (3);
"""
# One row each is missing, wrong and extra.
DAYS = f"""{SALES}
insert into sales values (1, '2030-01-01', 5), (2, '2030-01-01', 5);
insert into daily values (2, '2030-01-01', 4, null), (3, '2030-01-01', 4, 'kept');
"""
DAMAGED, RIGHT = [9, 9, 9], [1, 2, 3]


async def counts(shop):
    return await shop.db.column("select likes_count from posts order by id")


async def planned(shop, *arguments, name="fix.plan"):
    await shop("plan", "-o", name, *arguments)
    return shop.cli.folder / name


def rows_of(path):
    return [json.loads(line) for line in path.read_text().splitlines()[1:]]


def keep_rows(path, *numbers, name="part.plan"):
    """A copy with the header and these rows, counted from 1."""
    lines, copy = path.read_text().splitlines(keepends=True), path.with_name(name)
    copy.write_text("".join(lines[n] for n in (0, *numbers)))
    return copy


async def standings(shop):
    return [source["standing"] for source in (await shop.status())["sources"]]
