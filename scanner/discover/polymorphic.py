"""Columns that refer to rows of several tables with nothing to say which: no two have an id alike.

That is so with uuids, and where tables draw their ids from one sequence.
"""

from collections import defaultdict
from collections.abc import Sequence

from scanner.discover import naming
from scanner.discover.candidates import FEWEST_VALUES, Candidate, Side, Value
from scanner.discover.naming import Naming

_NEARLY_ALL, _MOST_PARENTS = 0.9, 8


def find_shares(candidates: Sequence[Candidate]) -> None:
    """Marks the candidates that hold a column's values between them."""
    by_child: dict[Side, list[Candidate]] = defaultdict(list)
    for each in candidates:
        child = each.child
        if each.held and (child.says_id or child.is_drawn) and not child.columns[1:]:
            by_child[child].append(each)
    typed = _typed_rows(candidates)
    for child, some in by_child.items():
        by_type = len(typed[child.sample, child.columns].intersection(child.meaning))
        if child.tag or by_type >= _NEARLY_ALL * len(child.meaning):
            continue
        if len(child.tried) < FEWEST_VALUES:
            continue
        sharing = _sharing([each for each in some if _is_a_parent(each)])
        held = set[Value]().union(*(each.held for each in sharing))
        together = len(held.intersection(child.tried)) / len(child.tried)
        if 1 < len(sharing) <= _MOST_PARENTS and together >= _NEARLY_ALL:
            for each in sharing:
                each.contained, each.associated = together, True
                each.beside = [other.key for other in sharing if other is not each]


def _typed_rows(candidates: Sequence[Candidate]) -> dict[object, set[int]]:
    """For each column: the rows whose type tells their parent. Some types may tell none."""
    rows: dict[object, set[int]] = defaultdict(set)
    for each in candidates:
        if each.child.tag and each.contained >= _NEARLY_ALL:
            rows[each.child.sample, each.child.columns].update(each.child.rows)
    return rows


def _is_a_parent(candidate: Candidate) -> bool:
    """Its key is its own id, and not one that it has from another table."""
    key = candidate.key
    (column,) = key.columns
    said = naming.of_type("_".join(naming.stem(column.name)), key.sample.bare) >= Naming.LIKELY
    own = column in key.sample.own_ids and (said or not naming.stem(column.name))
    return own and key.sample is not candidate.child.sample


def _sharing(candidates: Sequence[Candidate]) -> list[Candidate]:
    """From the one that holds most, each whose keys are none of those before it."""
    chosen: list[Candidate] = []
    for each in sorted(candidates, key=lambda each: -len(each.held)):
        keys = each.key.counts.keys()
        if all(keys.isdisjoint(c.key.counts) and each.held.isdisjoint(c.held) for c in chosen):
            chosen.append(each)
    return chosen
