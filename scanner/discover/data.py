"""Columns that people and the application set, and that a formula may only go with."""

from scanner.discover.formulas import Guess
from scanner.discover.links import Links
from scanner.discover.names import is_a_log, is_a_stamp, words
from scanner.discover.naming import says_id, stem
from scanner.discover.ranking import Evidence
from scanner.discover.sample import Sample
from scanner.discover.stems import PEOPLE
from scanner.plan.tables import Column

_ROLES = {
    *PEOPLE,
    *("uid", "author", "owner", "creator", "poster", "assignee", "sender", "recipient", "by"),
    *("editor", "reviewer", "doer", "publisher", "reporter", "approver", "moderator"),
}
_PERMISSIONS = {
    *("admin", "staff", "superuser", "moderator", "owner", "restricted", "banned", "prohibit"),
    *("can", "may", "allow", "allowed", "permission", "permit", "grant", "access", "role"),
    *("private", "public", "visible", "visibility", "authorize", "privilege"),
}
LABELS = {"type", "kind", "status", "state", "mode", "level", "priority", "category", "role"}
OVERWHELMING = 100  # informative rows, of which at most one in a hundred may disagree


def is_data(evidence: Evidence, links: Links) -> str | None:
    """Why the column is not claimed at all, though the formula fits it."""
    guess = evidence.guess
    if _is_its_own_stamp(evidence):
        return "the time when its row was saved"
    pointed = guess.measure.pointed and guess.says_which_child
    if guess.names_its_function or pointed or is_overwhelming(evidence):
        return None
    return kind_of_data(guess, links)


def _is_its_own_stamp(evidence: Evidence) -> bool:
    """A row may be touched for its latest child. If it is often later, it is touched for more."""
    guess = evidence.guess
    if not (is_a_stamp(guess.column.name) and guess.is_of_a_time):
        return False
    logged = is_a_log(guess.path.last.sample)  # which only records that it was saved
    return logged or evidence.runs_ahead or not guess.measure.call.startswith("max(")


def kind_of_data(guess: Guess, links: Links) -> str | None:
    """Only a formula that hands on a value, or a flag, can be mistaken for these."""
    own, flag = {*words(guess.column.name)}, guess.measure.is_flag
    if flag:
        return "a permission" if own & _PERMISSIONS else None
    if own & _PERMISSIONS and not guess.measure.counts and guess.column in guess.path.start.flags:
        return "a permission"
    if not (guess.is_a_copy or guess.picks_a_child):
        return None
    if names_a_person(guess.path.start, guess.column, links) and not _is_their_name(guess):
        return "the id of a person"
    is_label = guess.column.category == "E" or own & LABELS
    its_history = own & LABELS & guess.path.described and guess.measure.direct
    return "a type or a state" if is_label and not (guess.is_a_copy or its_history) else None


def _is_their_name(guess: Guess) -> bool:
    """As an `owner_login` is, by way of `owner_id`. The person was chosen there, and not again."""
    if not guess.is_a_plain_copy or says_id(guess.column.name):
        return False
    by = guess.path.columns[-1].name
    return says_id(by) and stem(by)[:1] == words(guess.column.name)[:1]


def names_a_person(sample: Sample, column: Column, links: Links) -> bool:
    its = [k for k in links.up[sample] if k.named and column in k.columns]
    # A `team_id` is a team's, though with a `user_id` it also leads to a member.
    parents = [k.parent for k in its if not k.columns[1:]] or [k.parent for k in its]
    people = any({*words(each.bare)[-1:]} & PEOPLE for each in parents if each is not sample)
    refers = parents or links.identifies(sample, column)
    return bool(refers and (people or {*words(column.name)} & _ROLES))


def is_overwhelming(evidence: Evidence) -> bool:
    informative = evidence.informative
    return informative >= OVERWHELMING and evidence.informative_wrong <= informative / 100
