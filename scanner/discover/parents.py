"""Which of the keys that hold a column's values it means, and how sure that is."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from scanner.discover import naming
from scanner.discover.candidates import FEWEST_VALUES, Candidate, Side
from scanner.discover.links import Link
from scanner.discover.names import are_archive_and_source, is_a_side_table, is_an_archive, words
from scanner.discover.naming import Naming
from scanner.discover.relations import Relations
from scanner.discover.sample import is_whole
from scanner.plan.tables import Column

# Points of evidence. A reference is listed from `_POSSIBLE`, and needs `_LEAD` over any rival.
_FOR_A_NAME = {
    Naming.NONE: 0,
    Naming.HINT: 1.5,
    Naming.LIKELY: 3,
    Naming.ENDING: 3.5,
    Naming.EXACT: 4.5,
}
_POSSIBLE, _SURE, _LEAD = 2.5, 3, 0.5
_SOME_GAPS, _TELLING_GAPS = 4, 16  # bits


class Choice(NamedTuple):
    link: Link
    doubts: list[str]  # each in words that can follow "but"
    rivals: list[Link]
    beside: Sequence[Side] = ()  # the keys that hold the values which this parent does not


def likeliest_links(relations: Relations) -> list[Link]:
    """Each column's parent, or its few possible ones, before any formula has been tried."""
    candidates = [each for each in relations.candidates if not each.leads_to_itself]
    chosen = chosen_parents(candidates, set(), set())
    return [link for each in chosen for link in (each.link, *each.rivals)]


def chosen_parents(
    candidates: Sequence[Candidate], proved: set[object], counted: set[object]
) -> Iterator[Choice]:
    scored: dict[Side, list[tuple[float, Candidate]]] = defaultdict(list)
    proved_at = {c.child: c.contained for c in candidates if c.link().ends in proved}
    in_step = proved_at.keys() - {
        c.child for c in candidates if c.link().ends in counted and not c.has_the_keys_name
    }
    named = Counter(each.key for each in candidates if each.naming >= Naming.ENDING)
    for each in candidates:
        signs = each.naming or each.associated or not each.key.serial or _spans(each)
        if (signs or each.leads_to_itself or each.gap_bits > _TELLING_GAPS) and each.child.tried:
            unnamed = not each.key.serial and each.naming < Naming.LIKELY
            # Tables that share a key fit the same formulas. The one that others name is the parent.
            shared = unnamed and each.contained >= proved_at.get(each.child, 2) - 0.1
            # So do two tables whose serial ids run in step, as long as nothing is counted.
            shared |= _is_named_and_holds_all(each) and each.child in in_step
            points = _points(each, shared or each.link().ends in proved)
            if unnamed and points >= _POSSIBLE:
                points += _LEAD * min(named[each.key], 2)
            if points >= _POSSIBLE:
                scored[each.child].append((points, each))
    scored = {
        child: _by_their_kin(_by_their_orphans(some))
        for child, some in scored.items()
        if not _is_only_a_subtype(child, scored)
    }
    best = {child: max(points for points, _ in some) for child, some in scored.items()}
    for child, some in scored.items():
        if sharing := [each for _, each in some if each.beside]:
            doubt = "it refers to several tables, and one of these entries finds all of its orphans"
            yield from (Choice(each.link(), [doubt], [], each.beside) for each in sharing)
            continue
        if any(_replaces(other, child, best) for other in best if other.sample is child.sample):
            continue
        (points, first), *rest = sorted(some, key=lambda pair: -pair[0])
        rivals = [each.link() for other, each in rest if points - other < _LEAD]
        found = Choice(first.link(), [], rivals[:3])
        if points < _SURE:
            found.doubts.append("neither its name nor its values say so clearly")
        elif child.unique and not child.tag and _may_be_the_parent(first):
            found.doubts.append("two keys hold the same values, and either may be the parent")
        elif (child.columns[1:] or len(child.tried) < 2) and not _is_backed(first, proved):
            found.doubts.append("neither its name nor a formula says so")
        elif _may_be_a_copy(first) and (first.link().ends not in counted or _has_its_id(first)):
            found.doubts.append("it may be a copy of that text, which is meant to outlive its row")
        elif first.naming < Naming.ENDING and _only_shares_it(first):
            found.doubts.append("both may hold the ids of something that is in neither table")
        elif first.link().ends not in counted:
            found.doubts.extend(_doubts_of_a_name(first, [each for _, each in rest]))
        if rivals:
            found.doubts.append(f"{rivals[0].parent.table.name} fits as well")
        yield found


def _is_named_and_holds_all(candidate: Candidate) -> bool:
    return candidate.naming >= Naming.ENDING and candidate.contained == 1 and candidate.key.is_main


def _is_only_a_subtype(child: Side, scored: dict[Side, list[tuple[float, Candidate]]]) -> bool:
    """As with `principal_type`: the whole column has a parent, and only some types have one."""
    if not child.tag:
        return False
    same = [side for side in scored if (side.sample, side.columns) == (child.sample, child.columns)]
    named = (s for s in same if s.tag and any(c.naming >= Naming.ENDING for _, c in scored[s]))
    typed = sum(len(side.rows) for side in named)
    wholes = (each for side in same if not side.tag for _, each in scored[side])
    return any(
        each.naming is Naming.EXACT and each.contained == 1 and typed < 0.8 * len(each.child.rows)
        for each in wholes
    )


def _by_their_orphans(some: list[tuple[float, Candidate]]) -> list[tuple[float, Candidate]]:
    """A key that is named as well and holds more of the values is the likelier."""
    ranked = []
    for points, each in some:
        most = max(
            other.contained
            for _, other in some
            if other.naming >= max(each.naming, 1) or other is each
        )
        ranked.append((points - min(4, 20 * (most - each.contained)), each))
    return ranked


def _by_their_kin(some: list[tuple[float, Candidate]]) -> list[tuple[float, Candidate]]:
    """Where several tables call their key `gid`, the names of the tables have to choose."""
    short = (each for _, each in some if re.fullmatch("[a-z]id", each.key.columns[-1].name))
    alike = (each for each in short if each.has_the_keys_name and each.naming)
    kinship = {each: naming.kinship(each.child.sample, each.key.sample) for each in alike}
    nearest = max(kinship.values(), default=0)
    return [
        (points - 2 * _LEAD * (kinship.get(each, nearest) < nearest), each) for points, each in some
    ]


def _doubts_of_a_name(chosen: Candidate, others: Sequence[Candidate]) -> list[str]:
    """For a relation that no count or sum has proved."""
    child, key = chosen.child, chosen.key
    pairs = list(zip(child.columns, key.columns, strict=True))
    if _follows_its_child(chosen):
        return [f"{key.sample.table.name} may as well refer to this table"]
    if child.columns[1:] and not all(_names_it(a, b, key) for a, b in pairs):
        return ["one of its columns is not named after the key's"]
    if naming.is_beside_another(key.sample) and chosen.naming < Naming.EXACT:
        return [f"{key.sample.table.name} may itself only be beside the parent"]
    if key.serial and child.tag and not naming.types_of(pairs[0][0].name, [child.tag[0].name]):
        return ["nothing in its name says that its table depends on that type"]
    if key.serial and not child.says_id and len(child.tried) < 2 * FEWEST_VALUES:
        return ["it holds a few small numbers, which may be a setting and no ids"]
    if not child.says_id and chosen.naming < Naming.ENDING and len(child.tried) < FEWEST_VALUES:
        return ["it holds a few labels, which both tables may only have in common"]
    if key.serial and not (child.says_id or child.indexed or chosen.naming):
        return ["nothing in its name or its indexes says that it holds ids"]
    if key.serial and chosen.naming < Naming.ENDING and not _is_spread_over(chosen):
        return ["its name does not say so clearly, and any table has such numbers for ids"]
    if chosen.naming is Naming.ENDING and _is_of_another_family(chosen):
        return ["its name ends as that table's does, and begins as its own does"]
    if len({words(a.name)[: -len(words(b.name))] for a, b in pairs} - {()}) > 1:
        return ["its columns are named for different things"]
    if twin := next((each for each in others if _is_its_twin(each, chosen)), None):
        return [f"{twin.key.sample.table.name} has the same key"]
    holding = [each for each in others if each.contained >= chosen.contained]
    if chosen.naming < Naming.LIKELY and holding:
        return [f"its name does not say so, and {holding[0].key.sample.table.name} fits too"]
    return []


def _is_of_another_family(candidate: Candidate) -> bool:
    """As the `poll_option_id` of `poll_votes` is, to `access_options`."""
    about = naming.stem(candidate.child.columns[-1].name)
    ours, theirs = words(candidate.child.sample.bare), words(candidate.key.sample.bare)
    own_first = len(about) > 1 and about[-2] in ours[:-1] and about[-2] not in theirs
    return own_first and len(theirs) > 1 and theirs[-2] not in ours


def _follows_its_child(candidate: Candidate) -> bool:
    """Whether the key is in the child's own archive, or in a side table that has the same key."""
    child, parent = candidate.child.sample, candidate.key.sample
    if len(parent.bare) <= len(child.bare):
        return False
    beside = candidate.child.unique and is_a_side_table(parent, child)
    return beside or are_archive_and_source(parent, child)


def _may_be_the_parent(candidate: Candidate) -> bool:
    """Of a child that is unique: whether its name says its own table as well as the other."""
    child = candidate.child
    own = naming.of_type("_".join(naming.stem(child.columns[-1].name)), child.sample.bare)
    return candidate.naming < Naming.LIKELY or own >= candidate.naming


def _only_shares_it(candidate: Candidate) -> bool:
    """Whether the key is not the parent's own: it is no serial, and nothing says whose it is."""
    key, column = candidate.key, candidate.key.columns[-1]
    own = column.name in key.sample.stamped or not naming.stem(column.name) or key.serial
    return not (own or naming.is_people(key.sample) or candidate.contained == 1)


def _is_its_twin(other: Candidate, chosen: Candidate) -> bool:
    same_name = other.key.columns[-1].name == chosen.key.columns[-1].name != "id"
    return same_name and other.naming >= chosen.naming and other.contained >= chosen.contained


def _is_spread_over(chosen: Candidate) -> bool:
    people = chosen.naming is Naming.LIKELY and naming.is_people(chosen.key.sample)
    own_kind = chosen.child.sample is chosen.key.sample and chosen.naming is Naming.LIKELY
    return people or own_kind or chosen.gap_bits > _TELLING_GAPS or _spans(chosen)


def _names_it(ours: Column, theirs: Column, key: Side) -> bool:
    ending = words(theirs.name)
    if len(ending) > 1 and len({words(each.name)[:1] for each in key.columns}) == 1:
        ending = ending[1:]  # each has the table's prefix
    return words(ours.name)[-len(ending) :] == ending


def _is_backed(candidate: Candidate, proved: set[object]) -> bool:
    return candidate.naming >= Naming.ENDING or candidate.link().ends in proved


def _replaces(other: Side, child: Side, points: dict[Side, float]) -> bool:
    """A column is read as a whole, or by its type, or as the last part of a longer key."""
    if other.columns == child.columns and bool(other.tag) != bool(child.tag):
        whole, typed = (other, child) if child.tag else (child, other)
        best_typed = max(
            points[side]
            for side in points
            if side.tag and (side.sample, side.columns) == (typed.sample, typed.columns)
        )
        return (best_typed >= points[whole]) == bool(other.tag)
    longer = len(other.columns) > len(child.columns) and child.columns == other.columns[-1:]
    return longer and points[other] >= points[child] + _LEAD


def _spans(candidate: Candidate) -> bool:
    """Whether its many values begin and end where the parent's keys do.

    Unless its name says that they are ids, they must also keep out of some gaps among those.
    """
    child = candidate.child
    many = len(child.tried) >= 20 and not (child.unique or child.columns[1:])
    if not (many and candidate.contained == 1 and candidate.covered > 0.97):
        return False
    amount = naming.says_amount(child.columns[0].name)
    return child.says_id or (candidate.gap_bits > _SOME_GAPS and not amount)


def _uses_every_key(candidate: Candidate) -> bool:
    child, key = candidate.child, candidate.key
    return key.sample.whole and not child.unique and {*child.ordered} == key.counts.keys()


def _may_be_a_copy(candidate: Candidate) -> bool:
    key = candidate.key
    return key.columns[-1].category == "S" and not (key.is_main or candidate.child.says_id)


def _has_its_id(candidate: Candidate) -> bool:
    child, parent = candidate.child.sample, candidate.key.sample
    others = (c.name for c in child.values if c not in candidate.child.columns)
    stems = ("_".join(naming.stem(name)) for name in others if naming.says_id(name))
    return any(naming.of_type(stem, parent.bare) >= Naming.ENDING for stem in stems)


def _is_a_title(candidate: Candidate) -> bool:
    """A key of several columns, as a namespace and a title are, that has a text of its own."""
    key, pairs = candidate.key, zip(candidate.child.columns, candidate.key.columns, strict=True)
    varied = (c for c in key.columns if len(key.sample.counts[c]) > 0.8 * len(key.sample.rows))
    own_text = any(c.category == "S" and not naming.says_id(c.name) for c in varied)
    return own_text and all(_names_it(ours, theirs, key) for ours, theirs in pairs)


def _is_sought_by_it(candidate: Candidate) -> bool:
    """Whether it has an index, and many texts that are all in a key beside the primary one."""
    child, key = candidate.child, candidate.key
    many = len(child.tried) >= 2 * FEWEST_VALUES and not (child.unique or child.columns[1:])
    return many and child.indexed and candidate.contained == 1 and not key.is_main


def _is_its_address(candidate: Candidate) -> bool:
    ours, theirs = (words(side.columns[-1].name) for side in (candidate.child, candidate.key))
    return ours[-1:] == theirs == ("uri",)


def _for_the_gaps(candidate: Candidate) -> float:
    """Orphans fall into the gaps, so they say little against a name."""
    points = candidate.gap_bits / _TELLING_GAPS * 2.2
    if candidate.naming < Naming.LIKELY:
        return min(points, 2.6)
    return min(max(points, 0 if candidate.naming >= Naming.ENDING else -1), 0.6)


def _points(candidate: Candidate, proved: bool) -> float:
    child, key, name = candidate.child, candidate.key, candidate.naming
    column = child.columns[-1]
    points = _FOR_A_NAME[name]
    several = len(child.tried) >= FEWEST_VALUES
    if naming.is_beside_another(key.sample) and name < Naming.EXACT:
        proved, points = False, points - 1.5
    if proved:
        # A table that merely shares a key with its children holds values for them all the same.
        points += 4 if name or not naming.stem(key.columns[-1].name) or key.columns[1:] else 2.5
    if key.serial:
        points += candidate.covered - 0.5 if several else 0
        if not (naming.says_amount(column.name) or (child.unique and not child.indexed)):
            points += _for_the_gaps(candidate)
        person = naming.says_person(column.name) and naming.is_people(key.sample)
        if name and not (child.says_id or child.indexed or proved or person):
            points -= 0.5 if several and candidate.covered > 0.5 else 2
    elif child.is_telling and candidate.contained >= 0.8:
        # Few numbers, texts or uuids are in such a key by chance. A text may be a copy, though.
        points += 3.5 if column.type == "uuid" or (key.is_main and not key.columns[1:]) else 2
        if is_whole(column) and not (child.says_id or name):
            points -= 1
        elif _is_sought_by_it(candidate) or _is_its_address(candidate):
            points += 1
        # Of two keys that hold all its values, the one that holds less else is the likelier.
        points += min(1, len(child.counts) / len(key.counts)) * _LEAD
    if child.columns[1:] and _is_a_title(candidate):
        points += 1
    elif child.columns[1:] and not proved and name <= Naming.LIKELY:
        points -= 1.5  # two tables that each pair the same things need not refer to each other
    if child.unique and not child.tag and name < Naming.ENDING:
        # Of two keys with the same values, either may be the parent.
        if key.size < child.size or (name <= Naming.HINT and key.size == child.size):
            return 0
        points -= 1 if candidate.has_the_keys_name else 0
    if _follows_its_child(candidate):
        points -= 2 * _LEAD
    no_chance = candidate.gap_bits > _TELLING_GAPS or (child.is_drawn and candidate.contained == 1)
    if naming.says_foreign(column.name) and not (
        proved or no_chance or is_an_archive(child.sample)
    ):
        points -= 1.5
    if not key.is_main:
        points -= _LEAD
    if (
        name is Naming.LIKELY
        and words(key.sample.bare)[-1:] == ("user",)
        and naming.is_people(key.sample)
    ):
        points += _LEAD  # rather than `accounts` or `members`
    if name is Naming.EXACT and naming.stem(column.name) == words(key.sample.bare):
        points += _LEAD / 2  # `events` rather than `state_events`
    elif name is Naming.EXACT and naming.stem(column.name)[-1:] == words(key.sample.bare):
        points += _LEAD / 4  # `orders` rather than `customer_orders`, for a `last_order_id`
    if name is Naming.ENDING and candidate.has_the_keys_name:
        points += 2 * _LEAD  # `id_group` is the key of `member_groups`, and not of `ban_groups`
    if candidate.leads_to_itself or candidate.beside:
        points += 3
    said = name is Naming.EXACT or child.says_id
    if said and _is_named_and_holds_all(candidate) and not child.unique:
        points = max(points, _POSSIBLE)
    if several and candidate.contained == 1 and naming.is_its_initials(column.name, key.sample):
        points = max(points, _POSSIBLE)
    if _spans(candidate) or (name and several and _uses_every_key(candidate)):
        points = max(points + _LEAD, _POSSIBLE)
    return points - 2 * (1 - candidate.contained)
