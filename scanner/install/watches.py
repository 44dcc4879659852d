"""What a profile watches: recording that, and whether its triggers can still see."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence

from scanner.db.sql import Sql, do_block, literal, queries
from scanner.db.transaction import Transaction
from scanner.plan.binding import Binding
from scanner.plan.watching.routes import WatchMap
from scanner.profile.sources import Source

SQL, _FUNCTIONS = queries("watches"), queries("trigger_functions")
_INSTALLED = queries("watch_maps")["installed"]
CAPACITY = 200_000  # of one profile's inbox, in units of 512 bytes

PARTS = {n: SQL[n] for n in ("table_named", "full_name", "routine_name", "family", "columns")}
PARTS |= {
    n: SQL[n].format(**PARTS) for n in ("routine_of", "has_formats", "changed_shape", "unfit")
}
_NOTE_CHANGE = (
    _FUNCTIONS["note_change"]
    .format(admit=_FUNCTIONS["admit"])
    .format(
        note_missed=_FUNCTIONS["note_missed"],
        capacity=str(CAPACITY),
        most_owners="10000",
        most_rows="200000",
        longest_statement="8000",
    )
)
_MAKE_FUNCTIONS = _FUNCTIONS["make"].format(note_change=literal(f"\n{_NOTE_CHANGE}\n"), **PARTS)
LACKING_FUNCTIONS = _FUNCTIONS["lacking"].format(**PARTS)

Maps = Mapping[str, WatchMap]  # of the sources that have `watch = true`


def writer(profile: str, entry: str | None = None) -> str:
    """What `scanner.writer` is while an entry writes, or else while the profile's repair runs."""
    return f"{profile}/{entry}" if entry else profile


def recording_script(binding: Binding, maps: Maps | None = None) -> str:
    """One repeatable statement that stores what is watched, and makes the triggers' functions."""
    return do_block(
        SQL["record"].format(
            profile=literal(binding.name),
            wanted=literal(_wanted(binding, maps or {})),
            make=_MAKE_FUNCTIONS,
            **PARTS,
        )
    )


def functions_script(tables: Sequence[str] | None = None) -> str:
    """One statement that makes these tables' functions anew, or else those that are lacking."""
    names: Sql | str = Sql.concat("array(select table_name from (", LACKING_FUNCTIONS, ") lacking)")
    if tables is not None:
        names = f"array[{', '.join(map(literal, tables))}]::text[]"
    return do_block(_FUNCTIONS["remake"].format(names=names, make=_MAKE_FUNCTIONS))


async def installed_map(tx: Transaction, profile: str, source: str) -> WatchMap | None:
    stored = await tx.value(_INSTALLED, profile=profile, source=source)
    return WatchMap.model_validate_json(stored) if stored else None


async def blind_spots(tx: Transaction, binding: Binding, maps: Maps) -> dict[str, list[str]]:
    """For each source whose triggers are not what the profile and these maps call for: why."""
    await tx.enter(binding.schema)
    spots: dict[str, list[str]] = defaultdict(list)
    statement, wanted = SQL["blind"].format(**PARTS), _wanted(binding, maps)
    for source, problem in await tx.fetch(statement, profile=binding.name, wanted=wanted):
        if problem not in spots[source]:
            spots[source].append(problem)
    return spots


async def unwanted(tx: Transaction, binding: Binding) -> list[str]:
    """The sources that have triggers, and no longer ask for any."""
    wanted = [source.name for source in binding.watched]
    return [row[0] for row in await tx.fetch(SQL["unwanted"], profile=binding.name, wanted=wanted)]


async def away_from_home(tx: Transaction, binding: Binding) -> dict[str, str]:
    """Each table whose trigger function could not be put beside it, with the table's schema."""
    rows = await tx.fetch(SQL["away_from_home"].format(**PARTS), profile=binding.name)
    return {row[0]: row[1] for row in rows}


def _wanted(binding: Binding, maps: Maps) -> str:
    wanted = {source.name: _watch(binding, source, maps) for source in binding.watched}
    return json.dumps(wanted, ensure_ascii=False)  # SQL_ASCII refuses an escape


def _watch(binding: Binding, source: Source, maps: Maps) -> dict[str, object]:
    requests = binding.profile.action_of(source) == "request"
    watch: dict[str, object] = {
        "writer": writer(binding.name, None if requests else source.name),
        "causes": source.causes,
    }
    tables = source.watch
    if source.works_out_its_map:
        watch["map"] = maps[source.name].model_dump(mode="json")
        routes = maps[source.name].routes
        tables = {table: [route.column for route in its] for table, its in routes.items()}
    watch["tables"] = [
        {"table": table, "columns": sorted({*columns})} for table, columns in sorted(tables.items())
    ]
    return watch
