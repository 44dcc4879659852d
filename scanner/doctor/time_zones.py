"""Whether an entry's result depends on the session's time zone.

Only the plan's own tree has the type of each expression, so that is read. It shows what views and
inlined functions do, and not the body of any other function.
"""

import re
from collections.abc import Iterator, Mapping

from scanner.db.sql import Sql, literal
from scanner.db.transaction import Transaction
from scanner.doctor.plans import SQL
from scanner.doctor.report import Report, Severity
from scanner.doctor.statement_needs import SQL as GRANTS
from scanner.doctor.trees import Tree, parse_tree
from scanner.plan import declared
from scanner.plan.comparison import Comparison
from scanner.plan.reads import statement_reads
from scanner.profile.sources import Source

Names = Mapping[int, str]  # of the built-in functions that are STABLE, by OID

_TIMESTAMPTZ = 1184
_LOCAL_TYPES = {1082: "date", 1083: "time", 1114: "timestamp", 1266: "timetz"}
_TYPE_FIELDS = (
    *("vartype", "consttype", "paramtype", "funcresulttype", "opresulttype", "resulttype"),
    *("aggtype", "wintype", "casetype", "coalescetype", "minmaxtype", "firstColType", "type"),
)
# Given a timestamptz, these read it as a clock on the wall would show it.
_READING = re.compile(
    r"date|time|timetz|timestamp|date_trunc|date_part|extract|to_char|age|timezone"
    r"|concat|concat_ws|format|to_jsonb?|jsonb?_build_(object|array)"
)
_MIXED_COMPARISON = re.compile(r"(date|timestamp|timestamptz)_(eq|ne|lt|le|gt|ge)_\w+")
# These take a zone as their last argument, if they have this many.
_WITH_A_ZONE = {"date_trunc": 3, "make_timestamptz": 7, "timezone": 2}
_MAKING = ("timestamptz", "to_timestamp", "make_timestamptz")
_MOVING = ("date_trunc", "timestamptz_pl_interval", "timestamptz_mi_interval")
_SPEAKS_OF_TIME = re.compile(r"(?i)timestamp|now\(|current_(date|time)|localtime")
_CONSTANT = re.compile(r"'(\d[\d :.-]+)[+-][\d:]+'::timestamp with time zone")


async def check_time_zone(report: Report, comparison: Comparison) -> None:
    moments = any(value.type_oid == _TIMESTAMPTZ for value in comparison.plan.values)
    statement = comparison.computed(comparison.window([], []))
    await check_zone_of(report, comparison.plan.entry, statement, moments)


async def check_zone_of(report: Report, entry: Source, statement: Sql, moments: bool) -> None:
    """`moments` says that the statement is known to give a timestamptz."""
    if entry.time_zone:
        return
    async with report.trying(entry.label):
        if reasons := await _dependences(report.tx, statement, moments):
            zone = await report.tx.value(SQL["time_zone"])
            report.add(
                Severity.WARNING,
                entry.label,
                f"its result depends on the time zone ({', '.join(reasons)}), and none is named",
                f"It runs in {zone}. If the application uses another, right rows look wrong.",
                'Give the profile or the entry the zone that is meant, as in time_zone = "UTC".',
            )


async def _dependences(tx: Transaction, statement: Sql, moments: bool) -> list[str]:
    explain = declared.SQL["explain"].format(statement=statement)
    in_utc = await _value_under(tx, _zone("UTC"), explain)
    # The server also writes a tree to its log, so none is asked for without need.
    if not (_SPEAKS_OF_TIME.search(in_utc) or moments or await _has_moments(tx, statement)):
        return []
    with tx.hearing_details() as details:
        show_tree = GRANTS["show_tree"].format(stage="plan")
        in_tokyo = await _value_under(tx, Sql.join(";", [_zone("Asia/Tokyo"), show_tree]), explain)
    tree = parse_tree(max(details, key=len, default=""))
    called = {node.number("funcid", "opfuncid") for node in tree.walk()} - {None}
    rows = await tx.fetch(SQL["stable_names"], oids=list(called))
    names = {row["oid"]: row["proname"] for row in rows}
    reasons = set(_reasons(tree, names))
    # A constant that shows the same clock in two zones is two different moments.
    pairs = zip(_CONSTANT.findall(in_utc), _CONSTANT.findall(in_tokyo), strict=False)
    reasons |= {f"'{clock}' with no offset" for clock, other in pairs if clock == other}
    return sorted(reasons)


def _zone(name: str) -> Sql:
    return declared.SQL["in_zone"].format(zone=literal(name))


async def _value_under(tx: Transaction, settings: Sql, statement: Sql) -> str:
    async with tx.savepoint(setup=settings) as savepoint:
        savepoint.keep = False
        return str(await tx.value(statement))


async def _has_moments(tx: Transaction, statement: Sql) -> bool:
    """Whether it reads a column, or calls a function, that gives a timestamptz."""
    reads = await statement_reads(tx, statement)
    return bool(
        await tx.value(
            SQL["any_timestamptz"],
            schemas=[part.schema for part in reads.parts],
            tables=[part.table for part in reads.parts],
            columns=[part.column for part in reads.parts],
            functions=reads.functions,
        )
    )


def _reasons(node: Tree, names: Names) -> Iterator[str]:
    """What depends on the zone in this node and below it, in a few words each."""
    name, below = _name(node, names), node.children
    moments = [child for child in below if _type(child) == _TIMESTAMPTZ]
    if node.kind == "SQLVALUEFUNCTION" and _type(node) in _LOCAL_TYPES:
        yield f"the current {_LOCAL_TYPES[_type(node)]}"
    elif _MIXED_COMPARISON.fullmatch(name):
        yield "a date or a timestamp compared with a timestamptz"
    elif name in _MAKING:
        yield "a local time made a timestamptz"
    elif moments and _reads_the_clock(node, name):
        if name and name != "timezone" and (local := _made_from(moments[0], names)):
            below = local  # as in to_char(a_date, ...), where the two conversions cancel out
        elif name in _LOCAL_TYPES.values() or not name:
            yield f"a timestamptz cast to {name or 'text'}"
        else:
            yield f"{name} of a timestamptz"
    for child in below:
        yield from _reasons(child, names)


def _name(node: Tree, names: Names) -> str:
    """Of the function that it calls, unless that is given a zone."""
    name = names.get(node.number("funcid", "opfuncid") or 0, "")
    return "" if _WITH_A_ZONE.get(name) == len(node.children) else name


def _type(node: Tree) -> int:
    return node.number(*_TYPE_FIELDS) or 0


def _made_from(node: Tree, names: Names) -> list[Tree]:
    """The arguments that this timestamptz was just made from, if it was made from a local time."""
    name = _name(node, names)
    if name in _MAKING:
        return node.children
    moments = [child for child in node.children if _type(child) == _TIMESTAMPTZ]
    return _made_from(moments[0], names) if moments and name in _MOVING else []


def _reads_the_clock(node: Tree, name: str) -> bool:
    if name in ("extract", "date_part"):
        return not _is_epoch(node.children[0])
    return node.kind == "COERCEVIAIO" or bool(_READING.fullmatch(name))


def _is_epoch(argument: Tree) -> bool:
    """A constant is printed as its length, and then its bytes in brackets."""
    octets = (int(word) % 256 for word in argument.words.get("constvalue", [])[2:-1])
    return bytes(octets).lower().endswith(b"epoch")
