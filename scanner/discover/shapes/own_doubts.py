"""Why a formula over a row's own columns may fit, and still not be the truth."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date, datetime, timedelta

from scanner.discover.names import looks_derived, says_a_time, says_result, words
from scanner.discover.patterns import goes_with, telling_column
from scanner.discover.sample import is_whole, kind_of, unit
from scanner.discover.shapes.expression import Family
from scanner.discover.shapes.lists import Rows
from scanner.discover.shapes.own_formula import OwnFormula


def doubts_of_direction(chosen: OwnFormula, every: Sequence[OwnFormula]) -> Iterator[str]:
    family, reads = chosen.expression.family, chosen.expression.reads
    if family.reversible:
        columns = {chosen.column, *reads}
        rivals = [c for c in every if c.column in reads and {*c.expression.reads} < columns]
        turned = chosen.adds_a_remainder or any(says_result(column.name) for column in reads[-1:])
        if chosen.named < 2 or turned or any(rival.named >= 2 for rival in rivals):
            names = ", ".join(column.quoted for column in reads)
            yield f"the data cannot say whether it follows from {names}, or one of them from it"
    elif family is Family.PART and any(_is_joined_from(each, chosen) for each in every):
        yield f"{reads[0].quoted} may as well be put together from it"
    elif family is Family.SLUG:
        yield "a slug is often kept when its text changes, so that links go on working"
    elif family is Family.MARKUP:
        yield "the application may clean up more than tags, such as entities or spaces"
    elif family is Family.LABEL:
        yield "its cases are those in the sample, and there may be more"
    elif not chosen.named:
        yield "its name does not say so, and the columns may merely go together"
    elif family is Family.FLAG and not _says_more(chosen):
        yield f"{reads[0].quoted} may as well be set when it is"
    elif family is Family.FLAG and reads[1:]:
        yield "one of many comparisons of two columns may fit by chance"


def _is_joined_from(whole: OwnFormula, part: OwnFormula) -> bool:
    """As a file's name may be. A mail address is entered whole."""
    mutual = whole.column in part.expression.reads and part.column in whole.expression.reads
    return mutual and "'@'" not in whole.expression.template


def _says_more(flag: OwnFormula) -> bool:
    """An amount could not follow from the flag. A state or a reference might, and so might a time.

    `published_at` is often set because someone has set `published`. `is_paid` reads as an answer.
    """
    source = flag.expression.reads[0]
    if source.category == "D" or says_a_time(source.name):
        return words(flag.column.name)[:1] in (("is",), ("has",))
    return kind_of(source) == "number" and flag.expression.strict


def doubts_of_differences(chosen: OwnFormula, rows: Rows) -> Iterator[str]:
    """Drift has no pattern. Differences that have one come from a rule that was not found."""
    fit, family = chosen.fit, chosen.expression.family
    pairs = [(fit.stored[n], fit.expected[n]) for n in fit.wrong]
    if not pairs:
        return
    others = {column: held for column, held in rows.items() if column != chosen.column}
    if column := telling_column(fit.agrees, others):
        yield goes_with(column.quoted)
    elif family is Family.FLAG and any(looks_derived(c.name) for c in chosen.expression.reads):
        yield "what it reads looks derived too, and may be what has drifted"
    elif family is Family.FLAG and len({expected for _, expected in pairs}) == 1:
        yield "it differs in one direction only, as a flag does that is also set by hand"
    elif family is Family.DATE and 2 * sum(_a_day_apart(*pair) for pair in pairs) > len(pairs):
        yield "most rows that differ are a day off, so its day may begin in another time zone"
    elif family is Family.CALENDAR and _may_be_shifted(chosen, rows):
        yield "most rows that differ would be right in another time zone"
    elif family is Family.JOINED:
        yield "some rows disagree, and someone may have entered a text of their own there"
    elif kind_of(chosen.column) == "text" and 2 * sum(map(_is_cut_down, pairs)) > len(pairs):
        yield "most rows that differ only lack some characters, which a rule may take out"
    elif family.reversible and len(pairs) > 2 and len({held for held, _ in pairs}) == 1:
        yield "the rows that differ hold one value, which may be a limit"
    elif _rounds(chosen):
        step = 1.5 * (unit(chosen.column) or 0.01)
        if 2 * sum(None not in p and abs(p[0] - p[1]) <= step for p in pairs) > len(pairs):
            yield "most rows that differ are off by a rounding"


def _rounds(chosen: OwnFormula) -> bool:
    family, reads = chosen.expression.family, chosen.expression.reads
    return family is Family.RATIO or (family.reversible and not all(map(is_whole, reads)))


def _may_be_shifted(chosen: OwnFormula, rows: Rows) -> bool:
    """Of a part of a time: whether the rows that differ hold that of some hours before or after."""
    (column,), fit, mended = chosen.expression.reads, chosen.fit, 0
    for n in fit.wrong if column.type != "date" else ():
        with suppress(ValueError, OverflowError):  # NULL or infinity
            moment = datetime.fromisoformat(str(rows[column][n]))
            near = (str(moment + timedelta(hours=hours)) for hours in range(-24, 25))
            mended += fit.stored[n] in map(chosen.expression.compute, near)
    return 2 * mended > len(fit.wrong)


def _is_cut_down(pair: tuple[str | None, str | None]) -> bool:
    held, characters = pair[0], iter(pair[1] or "")
    return bool(held) and all(character in characters for character in held or "")


def _a_day_apart(held: str | None, expected: str | None) -> bool:
    try:
        return abs((date.fromisoformat(str(held)) - date.fromisoformat(str(expected))).days) == 1
    except ValueError:  # NULL or infinity
        return False
