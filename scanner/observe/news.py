"""Which changes of a source are news, and what a notice advises. No stored value gets in."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

import asyncpg
from inflection import underscore

from scanner.observe.status import ProfileStatus, SourceStatus, Standing
from scanner.profile.schemas import state_name
from scanner.store.notices import Change, Condition, Noted

NEXT = "Next:"  # begins a line of advice that is of no use once the trouble is over
_SKEW = timedelta(minutes=1)  # a time further ahead was left by a clock that has been set back
_LONGEST_STATEMENT = 200
_CAUSES_OF_FAILURE = {  # by SQLSTATE, or its class
    "42501": "the scanner's role has lost a privilege",
    "42": "a table, column or function that it uses has changed",
    "22": "a row holds a value that its SQL cannot work with",
    "23": "a constraint refuses what it writes",
    "53": "the database is short of disk, memory or connections",
    "57": "its SQL is too slow",
}


class Seen(NamedTuple):
    profile: str  # a tenant's has its schema
    source: str
    condition: Condition
    advice: Sequence[str]


def seen_in(profile: ProfileStatus) -> Iterator[Seen]:
    name = state_name(profile.profile, profile.tenant)
    for source in profile.sources:
        condition, advice = _condition(source), list[str]()
        if Condition.WRONG in condition.troubles:
            advice += _about_drift(source, profile.tenant)
        if Condition.FAILING in condition.troubles:
            advice += _about_failure(source, profile.tenant)
        yield Seen(name, source.source, condition, advice)


def changes(
    seen: Sequence[Seen], seen_at: datetime, noted: Mapping[tuple[str, str], Noted], now: datetime
) -> Iterator[Change]:
    """What another daemon has noted since `seen_at` is newer than what this one saw."""
    for each in seen:
        before = noted.get((each.profile, each.source))
        was = before.condition if before else Condition.RIGHT
        if each.condition is was or (before and seen_at < before.changed_at < now + _SKEW):
            continue
        if was is Condition.RIGHT and each.condition is Condition.BETWEEN:
            continue  # or each repair that went well would end in "right again"
        trouble = bool(each.condition.troubles - was.troubles)
        yield Change(*each, news=trouble or each.condition is Condition.RIGHT, trouble=trouble)


def _condition(source: SourceStatus) -> Condition:
    failing = source.state == "failing"
    if source.standing is Standing.WRONG:
        return Condition.WRONG_AND_FAILING if failing else Condition.WRONG
    if failing:
        return Condition.FAILING
    return Condition.RIGHT if source.standing is Standing.RIGHT else Condition.BETWEEN


def _about_drift(source: SourceStatus, tenant: str | None) -> list[str]:
    reason = source.standing_reason.partition(": ")[0]  # keys follow the colon
    chosen = f"--source {shlex.quote(source.source)}{_schema_option(tenant)}"
    steps = f"scanner audit {chosen}"
    if source.fuse_blown:
        steps += f", and if the formula is right, scanner resume {chosen}"
    return [f"Reason: {reason}", f"Likeliest cause: {_cause_of_drift(source)}", f"{NEXT} {steps}"]


def _cause_of_drift(source: SourceStatus) -> str:
    if source.causes and source.causes[0].enough_evidence:
        # Its values are masked already. A comment that says where it ran may hold a route.
        statement = " ".join(re.sub(r"(?s)/\*.*?(\*/|$)", " ", source.causes[0].statement).split())
        if len(statement) > _LONGEST_STATEMENT:
            return f"{statement[:_LONGEST_STATEMENT]}..."
        return statement
    if source.causes:
        return "too little evidence yet; scanner causes lists the suspects"
    if source.fuse_blown:
        return "a bulk change of the data, or a formula that does not fit it"
    return "not known; with watch and causes on, drift that follows a statement names it"


def _about_failure(source: SourceStatus, tenant: str | None) -> list[str]:
    """An error's text can quote a row, so only its code is used."""
    found = re.findall(r"\(SQLSTATE (\w{5})\)", source.last_error or "")
    code, reason = found[-1] if found else "", "its check fails"
    kind = asyncpg.PostgresError.get_message_class_for_sqlstate(code)  # type: ignore[attr-defined]
    if kind is not asyncpg.UnknownPostgresError:
        words = underscore(kind.__name__).removesuffix("_error").replace("_", " ")
        reason += f" with SQLSTATE {code} ({words})"
    cause = _CAUSES_OF_FAILURE.get(code) or _CAUSES_OF_FAILURE.get(code[:2])
    option = _schema_option(tenant)
    return [
        f"Reason: {reason}",
        f"Likeliest cause: {cause or 'its SQL no longer fits the database, or is too slow'}",
        f"{NEXT} scanner status{option} for the error, then scanner doctor{option}",
    ]


def _schema_option(tenant: str | None) -> str:
    return f" --schema {shlex.quote(tenant)}" if tenant else ""
