"""The formulas that give a text from other texts of its row."""

import hashlib
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import permutations, product

from scanner.discover.names import words
from scanner.discover.passwords import holds_secrets
from scanner.discover.sample import LONGEST_TEXT, Sample
from scanner.discover.shapes import clues
from scanner.discover.shapes.expression import UNKNOWN, Expression, Family, in_a_template
from scanner.plan.tables import Column

_SEPARATORS = (" ", "", ", ", "-", "_", "/", ":", ".", "@", " - ")
_COMPACTED = (("{0}", "0-9"), ("{0}", "0-9+"), ("lower({0})", "a-z0-9"))  # and what each keeps
_LONGEST_NUMBER = 4  # digits, that two texts have in common by habit
_MOST_PREFIXES, _TEXTS_FOR_A_PREFIX = 20, 4

TextFunction = tuple[Family, str, Callable[[str], object], float]  # with its SQL, and its cost


def text_expressions(
    sample: Sample, target: Column, texts: Sequence[Column], rows: Sequence[int]
) -> Iterator[Expression]:
    values = sample.counts[target].keys() - {None}
    hashed = {len(str(value)) for value in values} & {32, 64}
    sources = texts if hashed else clues.containing(sample, target, texts, rows)
    for column, (family, template, compute, cost) in product(sources, text_functions(values)):
        yield Expression(family, template, (column,), compute, cost)
    # A text of another name is more likely what the HTML was made from.
    if {*words(target.name)} & {*Family.MARKUP.value.split()}:
        template = "regexp_replace({0}, '<[^>]*>', '', 'g')"
        yield from (Expression(Family.MARKUP, template, (c,), _without_tags, 2) for c in sources)
    for pair in permutations(clues.contained(sample, target, texts, rows), 2):
        for between in _SEPARATORS:
            yield from _joined(pair, between)
    if len(values) <= _MOST_PREFIXES and not holds_secrets(sample, target):
        for column in (column for column in texts if not holds_secrets(sample, column)):
            yield from _by_its_prefix(sample, target, column)


def _by_its_prefix(sample: Sample, target: Column, source: Column) -> Iterator[Expression]:
    """The type of an id such as `cus_8f2k`. Each label has a prefix of its own."""
    pairs = zip(sample.values[source], sample.values[target], strict=True)
    held = [(str(text), str(label)) for text, label in pairs if text and label]
    if not all("_" in text for text, _ in held):
        return
    seen = Counter((text.partition("_")[0], label) for text, label in held)
    labels = dict(sorted(dict(pair for pair, _ in reversed(seen.most_common())).items()))
    varied = len({text for text, _ in held}) >= _TEXTS_FOR_A_PREFIX * len(labels)
    if varied and 1 < len(labels) == len({*labels.values()}):
        whens = (f"when {in_a_template(a)} then {in_a_template(b)}" for a, b in labels.items())
        template = f"case split_part({{0}}, '_', 1) {' '.join(whens)} end"
        yield Expression(
            Family.LABEL, template, (source,), lambda text: labels.get(text.partition("_")[0]), 3
        )


def text_functions(values: set[object]) -> list[TextFunction]:
    """Those that could give these values from one text."""
    ways: list[TextFunction] = [
        (Family.CASE, "lower({0})", str.lower, 1),
        (Family.CASE, "upper({0})", str.upper, 1),
        (Family.TRIM, "trim({0})", str.strip, 1),
        (Family.CASE, "lower(trim({0}))", lambda a: a.strip().lower(), 2),
        (Family.CASE, "upper(trim({0}))", lambda a: a.strip().upper(), 2),
        (Family.PART, "substring({0} from '[.]([^./]+)$')", _extension, 2),
        (Family.PART, "substring({0} from '[.][^./]+$')", lambda a: f".{_extension(a)}", 2),
        (Family.PART, "lower(substring({0} from '[.]([^./]+)$'))", _lower_extension, 2.5),
        (Family.PART, "split_part({0}, '@', 2)", lambda a: a.partition("@")[2], 2),
        (Family.PART, "regexp_replace({0}, '[^/]+/?$', '')", partial(re.sub, "[^/]+/?$", ""), 2.5),
        (Family.PART, "upper(left({0}, 1))", lambda a: a[:1].upper(), 2.5),
    ]
    ways += [*slug_functions(), *_teasers(values)]
    for mark, n in product("/:.", (1, 2, 3)):
        part = f"split_part({{0}}, '{mark}', {n})"
        ways.append((Family.PART, part, partial(_part, mark, n), 2.6))
    lengths = sorted(len(str(value)) for value in values)
    usual = lengths[len(lengths) // 2]
    for length in dict.fromkeys((usual, lengths[-1])):
        if length < LONGEST_TEXT:
            ways.append((Family.PART, f"left({{0}}, {length})", partial(_left, length), 2))
    if 1 < lengths[0] == lengths[-1] < LONGEST_TEXT:
        ways += _short_forms(usual)
    for text, kept in _COMPACTED if usual > _LONGEST_NUMBER else ():
        only = f"regexp_replace({text}, '[^{kept}]', '', 'g')"
        ways.append((Family.TRIM, only, partial(_only, kept), 2.5))
    if usual == 32:
        ways.append((Family.HASH, "md5({0})", partial(_digest, "md5"), 1))
        ways.append((Family.HASH, "md5(lower({0}))", lambda a: _digest("md5", a.lower()), 2))
    if usual == 64:
        sha256 = "encode(sha256(convert_to({0}, 'UTF8')), 'hex')"
        ways.append((Family.HASH, sha256, partial(_digest, "sha256"), 1))
    return ways


def slug_functions() -> Iterator[TextFunction]:
    for mark in "-_":
        slug = f"trim(both '{mark}' from regexp_replace(lower({{0}}), '[^a-z0-9]+', '{mark}', 'g'))"
        yield Family.SLUG, slug, partial(_slug, mark), 2
        yield Family.SLUG, f"replace(lower({{0}}), ' ', '{mark}')", partial(_spaces_as, mark), 2.5


def _teasers(values: set[object]) -> Iterator[TextFunction]:
    """A text that is cut with dots behind it if it is too long. The limit may include the dots."""
    for dots in ("...", "…"):
        kept = Counter(len(text) - len(dots) for text in map(str, values) if text.endswith(dots))
        for length, times in kept.most_common(1):
            for most in (length + len(dots), length) if times > 1 else ():
                cut = f"left({{0}}, {length}) || '{dots}'"
                sql = f"case when length({{0}}) > {most} then {cut} else {{0}} end"
                yield Family.PART, sql, partial(_teaser, most, length, dots), 2.5


def _teaser(most: int, length: int, dots: str, text: str) -> str:
    return text[:length] + dots if len(text) > most else text


def _without_tags(text: str) -> object:
    if len(text) == LONGEST_TEXT and "<" in text:
        return UNKNOWN
    return re.sub("<[^>]*>", "", text)


def _short_forms(length: int) -> list[TextFunction]:
    """Of a long id."""
    return [
        (Family.PART, f"right({{0}}, {length})", lambda a: a[-length:], 2.5),
        (Family.PART, f"upper(right({{0}}, {length}))", lambda a: a[-length:].upper(), 3),
        (Family.PART, f"upper(left({{0}}, {length}))", lambda a: a[:length].upper(), 3),
    ]


def _digest(name: str, text: str) -> object:
    if len(text) == LONGEST_TEXT:
        return UNKNOWN
    return hashlib.new(name, text.encode(), usedforsecurity=False).hexdigest()


def _slug(mark: str, text: str) -> str:
    return re.sub("[^a-z0-9]+", mark, text.lower()).strip(mark)


def _only(kept: str, text: str) -> str:
    return re.sub(f"[^{kept}]", "", text.lower())


def _spaces_as(mark: str, text: str) -> str:
    return text.lower().replace(" ", mark)


def _left(length: int, text: str) -> str:
    return text[:length]


def _part(mark: str, n: int, text: str) -> object:
    """A text with no such mark would only be a copy."""
    return "".join(text.split(mark)[n - 1 : n]) if mark in text else None


def _extension(name: str) -> str:
    return name.rpartition(".")[2]


def _lower_extension(name: str) -> str:
    return _extension(name).lower()


def _joined(pair: tuple[Column, ...], between: str) -> Iterator[Expression]:
    def join(*parts: str | None) -> str:
        return between.join(part for part in parts if part is not None)[:LONGEST_TEXT]

    template = f"{{0}} || '{between}' || {{1}}" if between else "{0} || {1}"
    yield Expression(Family.JOINED, template, pair, join, 2)
    if not all(column.not_null for column in pair):
        template = f"concat_ws('{between}', {{0}}, {{1}})"
        yield Expression(Family.JOINED, template, pair, join, 2.5, strict=False)
