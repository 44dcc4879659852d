"""Why a formula that fits may still not be the truth. With no doubt, a claim is sure.

A sure claim is one that could be left to write, so the test is what harm that would do.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress

from scanner.discover.data import LABELS, OVERWHELMING, is_overwhelming, kind_of_data
from scanner.discover.formulas import Guess, Read
from scanner.discover.found import Found
from scanner.discover.links import Link, Links
from scanner.discover.names import is_a_stamp, is_an_archive, looks_derived, own_words, words
from scanner.discover.naming import is_people, says_id, stem
from scanner.discover.patterns import gathering_column, goes_with, telling_column
from scanner.discover.ranking import FEWEST_ONE_WAY, Claim, Evidence
from scanner.discover.sample import Sample

_PAYMENTS = {"payment", "transaction", "charge", "capture", "installment", "instalment"}
_PRICES = {"price", "total", "amount", "grand", "gross", "value", "due", "cent"}
_OF_A_TREE = ("tree", "nesting", "nest", "hierarchy", "mptt", "cache")
_ZONE = re.compile("time_?zone|utc_?offset|(^|_)tz")
_FEWEST_SURE = 30  # rows, among which a case that one row in ten has would show
_SNAPSHOT = "it may be a snapshot, or a setting that only began as a copy"
_EVENTS = {"view", "hit", "visit", "click", "download", "play", "impression", "login", "lifetime"}
_ATTEMPTS = {"attempt", "retry", "try"}
_VERSION = re.compile("(version|revision)$", re.IGNORECASE)  # `revisions` is a count
_OUTLIVES = "it is never too low, so it may count events whose rows are gone"
_MOST_DRIFT = 0.2  # of the informative rows, in a sure value that is no count
_NEARLY_AS_LIKELY = 1  # in `Guess.unlikeliness`, so less than one word of the name


def doubts_about(claim: Claim, links: Links) -> list[str]:
    return [*_doubts_of_the_formula(claim, links)] or [*_doubts_of_its_kind(claim.evidence, links)]


def _doubts_of_the_formula(claim: Claim, links: Links) -> Iterator[str]:
    evidence, guess = claim.evidence, claim.guess
    if 2 * evidence.informative_wrong > evidence.informative:
        yield "most of the rows that could tell disagree"
    elif _may_lack_a_rule(evidence):
        yield "so many rows disagree that the formula may lack a rule, such as a discount"
    elif pattern := _pattern_of_differences(evidence):
        yield pattern
    elif claim.mended_by:
        yield f"rows that differ would be right if it counted only where {claim.mended_by.sql}"
    elif evidence.two_empties and guess.empty is None:
        yield "rows with no children hold NULL in most rows and not in all, which may mean the same"
    if period := guess.path.period:
        if period.is_shifted:
            yield f"its time zone was read from the data, and yours may only be like {period.zone}"
        elif evidence.wrong and period.may_be_shifted and _has_zones(guess, links):
            yield "some rows disagree, and their periods may begin in their own time zones"
    if rival := next((other for other in claim.alternatives if _is_rival(other, guess)), None):
        yield f"another reading fits as well: {rival.formula}"
    if (kind := kind_of_data(guess, links)) and (evidence.wrong or not guess.names_its_function):
        yield f"it is {kind}, which someone may have chosen"
    elif is_a_stamp(guess.column.name) and not guess.measure.counts:
        yield "it may also be set when the row itself is changed"
    elif guess.of_only_children:
        yield "no sampled row has two such children, so it cannot show what two would give"
    elif guess.own_if_alone:
        yield "rows with no parent have values of their own, so the others may have too"
    elif guess.is_a_copy:
        scope = links.identifies(guess.path.start, guess.column) and _is_a_scope(evidence, links)
        scope &= links.is_plain(guess.path.hops[0].link)
        scope &= guess.path.last.sample is not guess.path.start
        pointed = guess.measure.pointed and not guess.path.hops[0].link.one_to_one
        pointed &= not evidence.wrong or guess.says_which_child
        if not (scope or pointed or _is_a_depth(guess)):
            yield _SNAPSHOT
    elif guess.measure.is_flag and not guess.likeness:
        yield "its name does not say so, and a flag goes with many things"
    elif guess.measure.is_flag and _is_handed_down(guess):
        yield "its children may as well have that flag from it"
    elif guess.measure.is_flag and evidence.wrong and not guess.names_its_function:
        yield "some rows disagree, and it may be a state or a setting that mostly goes with them"
    elif guess.picks_a_child and not guess.names_its_function:
        yield "its name does not say so, and the child may as well have its value from it"
    elif guess.measure.counts:
        if evidence.wrong and evidence.only_above and guess.is_qualified:
            yield _OUTLIVES
        elif evidence.wrong and (guess.measure.cost or guess.path.hops[1:]) and not guess.likeness:
            yield "it is no plain count, some rows disagree, and its name does not speak for it"
        elif guess.adds_up and _ATTEMPTS.intersection(words(guess.column.name)):
            yield "a count of attempts is often reset, or outlives their rows"
        elif _VERSION.search(guess.column.name):
            yield "a version only goes up, even when the rows of its changes are gone"
        elif guess.adds_up and {*words(guess.column.name)[-1:]} & LABELS:
            yield "it reads as a type or a state, which may only go with having children"
    elif _is_settled_by_them(guess):
        yield "payments are made to meet an amount, and seldom make it"
    elif _may_be_split(guess):
        yield "its name does not say so, and the children may as well be split from it"
    elif evidence.wrong and not (_looks_it(guess) or is_overwhelming(evidence)):
        yield "some rows disagree, and nothing in its name says that they are the wrong ones"


def _doubts_of_its_kind(evidence: Evidence, links: Links) -> Iterator[str]:
    """A count or a sum that fits is hardly ever chance. What picks one value often goes with it."""
    guess = evidence.guess
    if guess.adds_up:
        return
    if guess.path.hops[1:] and guess.path.down:
        yield "it is two relations away, so it may only go with something nearer"
    elif guess.picks_a_child and guess.is_about_something_else:
        yield "its name speaks of something else, which may only happen at the same time"
    elif evidence.agreed < _FEWEST_SURE:
        yield "so few rows show it that the formula may lack a case"
    elif evidence.wrong and (child := _child_that_it_names(guess, links)):
        yield f"some rows disagree, and it may as well be chosen among its own {child.table.name}"


def _child_that_it_names(guess: Guess, links: Links) -> Sample | None:
    """For a `last_upload_id` that is taken from the latest comment, and not from the uploads."""
    start = guess.path.start
    meant = links.meant_by(start, guess.column) - {guess.path.last.sample, start}
    children = (link.child for link in links.down[start] if links.is_plain(link))
    return next((child for child in children if child in meant), None)


def among_snapshots(values: Sequence[Found]) -> list[Found]:
    """An order line that keeps what its variant was called may keep its product's id as well."""
    snapshots = Counter(_copied_by(value) for value in values if _SNAPSHOT in value.doubts)
    suspect = {link for link, times in snapshots.items() if link and times > 1}
    return [
        replace(value, doubts=value.doubts or [_SNAPSHOT])
        if _copied_by(value) in suspect
        else value
        for value in values
    ]


def _copied_by(value: Found) -> Link | None:
    guess = value.guess
    copy = guess and guess.is_a_copy and not guess.measure.pointed
    return guess.path.hops[0].link if guess and copy else None


def _may_lack_a_rule(evidence: Evidence) -> bool:
    """A plain count leaves little room for one. The more a formula has to it, the more room."""
    guess = evidence.guess
    if not evidence.wrong or is_overwhelming(evidence):
        return False
    if guess.filters[1:] or guess.column.name in guess.path.start.stamped:
        return True
    much = evidence.informative_wrong > _MOST_DRIFT * evidence.informative
    said = guess.names_its_rows and all(map(guess.is_said, guess.filters))
    return much and not (guess.measure.counts and said)


def _pattern_of_differences(evidence: Evidence) -> str | None:
    """Drift is blind. Differences that have a pattern may come from a rule that was not found."""
    guess, start = evidence.guess, evidence.guess.path.start
    if not evidence.wrong:
        return None
    tried = [row in evidence.rows for row in start.rows]
    agrees = [row not in evidence.wrong for row in compress(start.rows, tried)]
    # A row's other counts go with having children, and so with having something to get wrong.
    labels = (c for c in start.values if c != guess.column and not looks_derived(c.name))
    others = {column: list(compress(start.values[column], tried)) for column in labels}
    usual = start.commonest(guess.column)
    filled = [value != usual for value in compress(start.values[guess.column], tried)]
    if column := telling_column(agrees, others) or gathering_column(agrees, filled, others):
        return goes_with(column.quoted)
    if guess.adds_up and evidence.only_above and _EVENTS.intersection(words(guess.column.name)):
        return _OUTLIVES
    too_high = evidence.only_above and len(evidence.wrong) >= FEWEST_ONE_WAY
    if too_high and guess.adds_up and guess.filters and not guess.measure.counts:
        return "the rows that differ are all too high, so something else may add to it too"
    if evidence.runs_ahead:
        return "the rows that differ are all later, so something else may move it on too"
    if evidence.outlives and is_people(start):
        return "some rows are later, as when a person's last deed is remembered after it is gone"
    if evidence.lost_them_all:
        return "most rows with no children differ, so they may follow another rule"
    if evidence.at_a_limit:
        return "the rows that differ hold the column's greatest value, which may be a limit"
    if evidence.leaves_some_out and not is_overwhelming(evidence):
        return "the rows that differ would be right if some of their children did not count"
    return None


def _has_zones(guess: Guess, links: Links) -> bool:
    """Whether the rollup, the rows that it sums up or one of its parents keeps a time zone."""
    start = guess.path.start
    tables = (start, guess.path.last.sample, *(k.parent for k in links.up[start] if k.named))
    return any(_ZONE.search(name.lower()) for each in tables for name in each.table.columns)


def _may_be_split(guess: Guess) -> bool:
    """As a line's `quantity` is among its parts, each of which has a `quantity` too."""
    sources = [words(column.name) for _, column in guess.measure.reads]
    same_name = sources == [words(guess.column.name)] and not looks_derived(guess.column.name)
    return same_name and not guess.path.of_a_summary


def _is_settled_by_them(guess: Guess) -> bool:
    """A price equals the sum of its payments in every row that has been paid."""
    if not (guess.adds_up and _PAYMENTS.intersection(words(guess.path.last.sample.bare)[-1:])):
        return False
    name = {*words(guess.column.name)}
    return bool(name & _PRICES) and name <= _PRICES | {*words(guess.path.start.bare)}


def _is_a_scope(evidence: Evidence, links: Links) -> bool:
    """As a post's forum is: every post has a topic, every topic has one, and they never differ.

    A parent with a role may have been chosen to fit, as an order's `billing_address` is.
    An id that helps to tell its row from others may be what the row was made from.
    A log or an archive says how things were.
    """
    guess = evidence.guess
    start, hop = guess.path.start, guess.path.hops[0]
    reads = [*guess.measure.reads, *((start, column) for column in hop.link.columns)]
    optional = any(None in sample.counts.get(column, ()) for sample, column in reads)
    # With a parent of its own, it may be there for the rows that are allowed no such parent.
    own_key = any(links.is_plain(k) and guess.column in k.columns for k in links.up[start])
    optional |= own_key and not all(column.not_null for column in hop.link.columns)
    unique = any(i.unique and guess.column.name in i.columns for i in start.table.indexes)
    label = {*words(guess.column.name)} & LABELS
    role = len(stem(hop.link.columns[-1].name)) > 1 and not _names_it(hop.link)
    direct = not guess.path.hops[1:] and (hop.link.declared or says_id(hop.link.columns[-1].name))
    doubtful = evidence.wrong or role or optional or unique or label or hop.link.one_to_one
    doubtful = doubtful or words(start.bare)[-1:] == ("log",) or is_an_archive(start)
    return direct and not doubtful and evidence.agreed >= OVERWHELMING


def _is_a_depth(guess: Guess) -> bool:
    """In its own tree. A `request_depth` may only have begun as one more than the parent's."""
    name = own_words(guess.path.start, guess.column) - {*words(guess.path.start.bare)}
    return guess.names_its_function and name <= {*guess.measure.words, *_OF_A_TREE}


def _names_it(link: Link) -> bool:
    return "".join(words(link.parent.bare)).endswith("".join(stem(link.columns[-1].name)))


def _is_handed_down(guess: Guess) -> bool:
    """Whether the children are chosen by a flag with the column's own name."""
    return any(words(each.reads[1].name) == words(guess.column.name) for each in guess.filters)


def _looks_it(guess: Guess) -> bool:
    """That a `time_worked` adds up some other `time` says little."""
    only_time = guess.adds_up and "time" in words(guess.column.name)
    return guess.likeness > only_time or looks_derived(guess.column.name)


def _is_rival(other: Guess, guess: Guess) -> bool:
    """A filter that no sampled row fails is no other reading, nor is a longer way to the same."""
    same_rows = other.path.last.sample is guess.path.last.sample
    if same_rows and _measured(other) == _measured(guess):
        return False
    return other.unlikeliness < guess.unlikeliness + _NEARLY_AS_LIKELY


def _measured(guess: Guess) -> tuple[Read, ...]:
    """Where a table holds each pair once, to count its different ids is to count its rows."""
    hop, reads = guess.path.last, guess.measure.reads[:1]
    once = hop.sample.is_unique((*hop.columns, *(column for _, column in reads)))
    return () if once and guess.measure.counts and not guess.path.hops[1:] else reads
