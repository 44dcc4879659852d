"""Texts that are put together from terms and fixed pieces, or that are a function of one term."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product, takewhile
from operator import eq

import numpy as np

from scanner.db.sql import literal
from scanner.discover.compounds.calendar import written_dates
from scanner.discover.compounds.target import Target
from scanner.discover.compounds.terms import LONGEST_TEXT, Term, as_values, combined
from scanner.discover.shapes.expression import Family
from scanner.discover.shapes.texts import slug_functions, text_functions

_PROBES, _MOST_PIECES, _MOST_TEMPLATES = 10, 5, 4
_YEAR = re.compile("(?<![0-9])20[0-9]{2}")
_HEAD = 400  # characters of a text, in which a function's value is sought
_CHANGES = {"lower({})": str.lower, "upper({})": str.upper}
_LINKS = {"slug", "permalink", "url", "uri", "path", "link", "alias", "handle"}
Template = tuple[str | Term, ...]


def functions(target: Target, terms: Sequence[Term]) -> Iterator[Term]:
    """Such as the lower case of a parent's name."""
    rows = np.flatnonzero(target.telling)[:_PROBES]
    wanted = [_letters(text) for text in target.values[rows]]
    ways = text_functions({*target.term.counts})
    digests = [way for way in ways if way[0] is Family.HASH]
    for term in terms:
        if term.kind != "text" or (target.is_few and not target.likeness(term)):
            continue
        texts = [text or "" for text in term.values[rows]]
        inside = sum(
            ours in _letters(text[:_HEAD]) for ours, text in zip(wanted, texts, strict=True)
        )
        for family, template, compute, cost in ways if 2 * inside >= len(rows) else digests:
            if 3 * sum(map(eq, map(compute, texts), target.values[rows])) >= len(rows):
                given = [None if text is None else compute(text) for text in term.values]
                sql, values = template.format(term.text), as_values(given, "text")
                if (values != term.values).sum() >= 3:  # or else it is a copy
                    names = family.value.split()
                    made = combined(sql, "text", values, [term], 2 * cost, names, False)
                    yield replace(made, cut_out=family is Family.PART and target.term.is_id)


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.lower()))


def templates(target: Target, terms: Sequence[Term]) -> Iterator[Term]:
    """Each of a few rows is cut into the terms that it contains, and what lies between them."""
    # The longest texts have the most parts, such as a parent's path, which a root lacks.
    longest = sorted(target.rare, key=lambda row: -len(target.values[row]))[: _PROBES // 2]
    rows = np.array([*dict.fromkeys([*longest, *target.rare])][:_PROBES])
    head = _common_head(target.values[rows].tolist())
    wholes = [whole.removeprefix(head) for whole in target.values[rows].tolist()]
    folded = [whole.lower() for whole in wholes]
    pieces: list[Term] = []
    dated = 2 * sum(bool(_YEAR.search(whole)) for whole in wholes) > len(wholes)
    dates = written_dates(terms) if dated and not target.term.is_id else ()
    for term in (*terms, *_slugs(target, terms), *_initials(target, terms), *dates):
        if (term.kind == "text" or term.whole) and term.varies:
            held = _texts(term, rows)
            # A digit or two are in many a text, and then in the next row's as often.
            times, by_chance = _times_in(held, folded), _times_in(held, folded[1:] + folded[:1])
            if times >= 0.4 * len(rows) and (times > by_chance or times > 0.9 * len(rows)):
                pieces += _spellings(term, held, wholes, rows)
    pieces.sort(key=lambda piece: (-_times_in(_texts(piece, rows), folded), piece.cost))
    cuts = (_cut(whole, pieces, row) for whole, row in zip(wholes, rows, strict=True))
    found = Counter(_headed(head, template) for template in cuts)
    own_ids = target.sample.own_ids
    for template, _ in found.most_common(_MOST_TEMPLATES):
        parts = [part for part in template if isinstance(part, Term)]
        # A number that is issued in step with the id does not follow from it.
        in_step = len(template) == 1 and {c for p in parts for _, c in p.reads} == {*own_ids}
        if 0 < len(parts) <= _MOST_PIECES and not in_step:
            yield _joined(template, parts)
            if any(part.nulls.any() for part in parts):
                filled = tuple(p if isinstance(p, str) else _or_empty(p) for p in template)
                yield _joined(filled, [part for part in filled if isinstance(part, Term)])
                yield from _with_one_mark(template, parts)


def _common_head(texts: Sequence[str]) -> str:
    """The start of a link, up to its last slash. Its digits would be cut out as small counts."""
    alike = takewhile(lambda letters: len({*letters}) == 1, zip(*texts, strict=False))
    shared = "".join(letters[0] for letters in alike)
    return shared[: shared.rfind("/") + 1] if "://" in shared else ""


def _headed(head: str, template: Template) -> Template:
    if template and isinstance(template[0], str):
        return head + template[0], *template[1:]
    return (head, *template) if head else template


def _slugs(target: Target, terms: Sequence[Term]) -> Iterator[Term]:
    """Of the row's own texts, as in `42-my-title`."""
    if not target.says(_LINKS):
        return
    own = (term for term in terms if term.kind == "text" and term.column and not term.paths)
    spaced = (term for term in own if any(" " in text for text in term.counts))
    for term, (family, template, compute, cost) in product(spaced, slug_functions()):
        values = as_values((text and compute(text) for text in term.values), "text")
        sql = template.format(term.text)
        yield combined(sql, "text", values, [term], cost, [family.value], loose=False)


def _initials(target: Target, terms: Sequence[Term]) -> Iterator[Term]:
    for term in terms if target.says({"initial"}) else ():
        if term.kind == "text" and term.column and not (term.paths or term.is_id):
            values = as_values((text and text[0] for text in term.values), "text")
            yield combined(f"left({term.text}, 1)", "text", values, [term], 1, ["initial"], False)


def _with_one_mark(template: Template, parts: Sequence[Term]) -> Iterator[Term]:
    """Where a part that is NULL takes its mark with it, as a root's parent does in a path."""
    marks = {*template[1::2]}
    if template[::2] != tuple(parts) or len(template) % 2 == 0 or len(marks) != 1:
        return
    mark, rows = str(marks.pop()), zip(*(part.values for part in parts), strict=True)
    texts = (mark.join(text for text in row if text is not None)[:LONGEST_TEXT] for row in rows)
    sql = f"concat_ws({literal(mark)}, {', '.join(part.sql for part in parts)})"
    yield combined(sql, "text", as_values(texts, "text"), parts, 2 * len(parts), loose=False)


def _or_empty(term: Term) -> Term:
    if not term.nulls.any():
        return term
    values = np.where(term.nulls, "", term.values)
    return combined(f"coalesce({term.sql}, '')", "text", values, [term], 1, loose=False)


def _texts(term: Term, rows: np.ndarray | slice) -> list[str | None]:
    held = term.values[rows].tolist()
    if term.kind == "text":
        return list(held)
    return [str(int(value)) if abs(value) < 2**53 else None for value in held]


def _times_in(parts: Sequence[str | None], wholes: Sequence[str]) -> int:
    return sum(bool(p) and str(p).lower() in whole for p, whole in zip(parts, wholes, strict=True))


def _spellings(
    term: Term, held: Sequence[str | None], wholes: Sequence[str], rows: np.ndarray
) -> Iterator[Term]:
    texts = _texts(term, slice(None))
    yield combined(term.text, "text", as_values(texts, "text"), [term], loose=False)
    if term.whole and (width := _padded_to(held, wholes)):
        values = as_values((text and text.zfill(width)[:width] for text in texts), "text")
        yield combined(f"lpad({term.text}, {width}, '0')", "text", values, [term], 1, loose=False)
    for template, change in _CHANGES.items():
        pairs = [(part, whole) for part, whole in zip(held, wholes, strict=True) if part]
        if any(part not in whole and change(part) in whole for part, whole in pairs):
            values = as_values((text and change(text) for text in texts), "text")
            yield combined(template.format(term.text), "text", values, [term], 1, loose=False)


def _padded_to(numbers: Sequence[str | None], wholes: Sequence[str]) -> int | None:
    """The width of most of these numbers, where zeros stand before them."""
    pairs = zip(numbers, wholes, strict=True)
    found = (re.search(f"0+{number}(?![0-9])", whole) for number, whole in pairs if number)
    widths = Counter(len(match[0]) for match in found if match)
    return next((width for width, times in widths.items() if 2 * times > len(wholes)), None)


def _cut(text: str, pieces: Sequence[Term], row: int) -> Template:
    """The longest piece is taken out first."""
    inside = [piece for piece in pieces if piece.values[row] and piece.values[row] in text]
    if not inside:
        return (text,) if text else ()
    piece = max(inside, key=lambda piece: len(piece.values[row]))
    before, _, after = text.partition(piece.values[row])
    return (*_cut(before, inside, row), piece, *_cut(after, inside, row))


def _joined(template: Template, parts: Sequence[Term]) -> Term:
    size = len(parts[0].values)
    columns = [[part] * size if isinstance(part, str) else part.values for part in template]
    texts = (
        None if None in row else "".join(row)[:LONGEST_TEXT] for row in zip(*columns, strict=True)
    )
    sql = " || ".join(literal(part) if isinstance(part, str) else part.sql for part in template)
    fixed = len(template) - len(parts)
    term = combined(sql, "text", as_values(texts, "text"), parts, 1 + 2 * fixed)
    marks = "".join(part for part in template if isinstance(part, str))
    return replace(term, no_habit=bool(marks) and not _letters(marks))
