"""What the tests of `discover` share: a small forum, and checks of a printed profile."""

import tomllib

from tests.discover.random_tables import quote
from tests.discover.scoring import differ, values

COUNT = "select count(*) from posts where member_id = members.id"


def family(parent="members", child="posts", count="post_count", rows=300):
    """Parents with 0 to 6 children each, and a count of them that is right."""
    return f"""
        create table {parent} (id integer primary key, {count} integer);
        create table {child} (
            id serial primary key, member_id integer not null references {parent}, cents integer
        );
        insert into {parent} select n, abs(hashint4(n)) % 7 from generate_series(1, {rows}) n;
        insert into {child} (member_id, cents)
        select id, 100 + abs(hashint4(-id * 7 - n)) % 900
        from {parent}, generate_series(1, {count}) n order by n, id;
        create index on {child} (member_id);
        analyze {parent}, {child};
    """


def by_name(done):
    """The lines of `discover --json`, by `schema.table.column`."""
    return {f"{line['table']}.{line['column']}": line for line in values(done.lines)}


def said(done, start):
    return [line for line in done.stderr.splitlines() if line.startswith(start)]


def comments(profile):
    return "\n".join(line for line in profile.splitlines() if line.lstrip().startswith("#"))


async def equal(db, claim, formula):
    wrong = f"({claim['formula']}) is distinct from ({formula})"
    return not await db.fetchval(f"select count(*) from {claim['table']} where {wrong}")


async def audited(db, cli, profile, claims):
    """Check that `audit` names exactly the values that differ from the claims, and count them."""

    async def name_of(table):
        return await db.fetchval(
            "select relname from pg_class where oid = $1::text::regclass", table
        )

    tables = {}
    for entry in tomllib.loads((cli.folder / profile).read_text())["derived"]:
        tables[entry.get("name") or await name_of(entry["table"])] = await name_of(entry["table"])
    done = await cli("audit", "--json", profile=profile, code=None)
    assert done.code == bool(done.lines), done
    assert "skipped" not in done.stderr and "failed" not in done.stderr, done.stderr
    # A side table may also lack rows.
    lines = [line for line in done.lines if line["source"] in tables and line["kind"] != "missing"]
    assert {line["kind"] for line in lines} <= {"wrong"}

    named, keys = set(), {}
    for line in lines:
        for column in line["stored"]:
            keys[tables[line["source"]], column] = list(line["key"])
            named.add((tables[line["source"]], column, *line["key"].values()))
    differing = set()
    for claim in (claim for claim in values(claims) if claim["confidence"] == "sure"):
        table, column = await name_of(claim["table"]), claim["column"]
        kind = await db.fetchval(
            "select format_type(atttypid, atttypmod) from pg_attribute"
            " where attrelid = $1::text::regclass and attname = $2",
            *(claim["table"], column),
        )
        key = ", ".join(f"{quote(name)}::text" for name in keys.get((table, column), ["ctid"]))
        wrong = differ(quote(column), claim["formula"], kind)
        rows = await db.fetch(
            f"select {key} from {claim['table']} where ({claim.get('where', 'true')}) and {wrong}"
        )
        differing |= {(table, column, *row) for row in rows}
    assert named == differing
    return len(named)


async def only_claim(db, scanner, column):
    found = by_name(await scanner("discover", "--json"))
    assert [*found] == [column], found
    return found[column]


async def audited_when_taken_up(scanner):
    """The keys that `audit` names, once the # is off the one possible entry."""
    profile = scanner.folder / "found.toml"
    head, mark, entry = profile.read_text().partition("\n# [[")
    entry = (mark + entry).partition("\n\n")[0].replace("\n# ", "\n")
    profile.write_text(head + entry)
    done = await scanner("audit", "--json", profile="found.toml", code=1)
    return [line.get("key") or line["owner"] for line in done.lines]
