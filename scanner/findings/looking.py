"""Looking again at a batch of rechecks, and moving each on by what is seen."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from scanner.check.declared import DeclaredCheck
from scanner.check.findings import Check, Examined, Finding
from scanner.check.rules import RuleCheck
from scanner.check.step import check_of
from scanner.db.failures import DATA_ERROR, RECORDED, describe
from scanner.db.isolation import Failure, Isolation, batch_and_loners
from scanner.findings.handling import Handled, handle, most_findings
from scanner.findings.life import Policy, Seen, State, move
from scanner.findings.settling import learn_from
from scanner.findings.sighting import Look, Sighting
from scanner.findings.verdicts import judge
from scanner.plan.walking import spelt_as
from scanner.profile.rules import Rule
from scanner.profile.sources import Source
from scanner.store import doubts, marks, rechecks
from scanner.store.page import Page
from scanner.store.rechecks import Claimed, FoundBy, Heading, Recheck
from scanner.store.requests import Delivery, Outcome, Request

Answers = Mapping[str, Examined | Failure]  # by subject


async def look_again(page: Page, claimed: Claimed) -> Handled:
    """The caller has the delivery lock. Whatever is not finished with is filed again."""
    heading = claimed.heading
    if heading.definition not in (None, page.binding.profile.definitions[heading.source]):
        reason = "another definition has taken over its findings"
        doubts.cast(page, heading.source, reason, heading.definition)
    try:
        async with page.tx.savepoint():
            return await _look(page, *claimed)
    except RECORDED as error:
        problem = describe(error)
    rechecks.file(page, heading, [recheck.failed(problem) for recheck in claimed.batch])
    return Handled(heading.source, error=problem)


async def _look(page: Page, heading: Heading, sweep: int, batch: Sequence[Recheck]) -> Handled:
    profile, source = page.binding.profile, page.binding.profile.source(heading.source)
    check = await check_of(page.tx, page.binding, source)
    if heading.walk not in ("", check.identity):
        # Keys of another table or key mean nothing. The new sweep will find their rows.
        if heading.by_row:
            return Handled(source.name)
        heading = Heading(source.name)

    most = most_findings(profile, source)
    if heading.by_row and isinstance(check, DeclaredCheck):
        fitting = await check.portion(page.tx, [recheck.subject for recheck in batch], most)
        rechecks.file(page, heading, batch[len(fitting) :])
        batch = batch[: len(fitting)]
    answers = await _examine(page, check, heading, batch, most)
    # The subjects that were checked together share one answer.
    distinct = {id(seen): seen for seen in answers.values() if isinstance(seen, Examined)}
    findings = [finding for seen in distinct.values() for finding in seen.findings]
    whole = [
        subject
        for subject, seen in answers.items()
        if isinstance(seen, Examined) and not (seen.more or heading.after_key)
    ]
    mendable = {
        f.owner or "" for f in findings if profile.action_for(source, f.kind, f.guarded) != "report"
    }
    verdicts = await judge(page, check, heading, batch, {*whole} - mendable, mendable)
    failed = await _file_again(page, source, check, heading, batch, answers, verdicts.pending)
    if findings and any(recheck.verify_until for recheck in batch):
        await page.tx.flush()  # what follows may file or mark the same owners

    watched = batch[0].found_by is FoundBy.WATCH
    clean = [] if heading.by_row else whole
    # A look at Ann@x.org is also one at the group ann@x.org, for a rule about lower(email).
    groups = await check.groups_of(page.tx, clean) if isinstance(check, RuleCheck) else {}
    meant = [r._replace(subject=groups[r.subject]) for r in batch if r.subject in groups]
    sightings, clean = _sightings(heading, [*meant, *batch], findings), [*clean, *groups.values()]
    key = f"drift:{source.name}:{sweep}:recheck:{page.now.timestamp()}"
    look, found = Look(source, check, sweep, key), {finding.subject for finding in findings}
    cleared = {*whole} - found
    settling = [r for r in batch if r.state is State.SETTLING and r.subject in cleared]
    await learn_from(page, look, settling)
    if isinstance(source, Rule) and batch[0].found_by is FoundBy.REQUEST:
        await _wrong_already(page, source, batch, sightings, clean)  # which clears the mended
    handled = await handle(
        page,
        look,
        sightings,
        found_by=FoundBy.WATCH if watched else FoundBy.SWEEP,
        known=await _wrong_already(page, source, batch, sightings, clean) if watched else (),
        verdicts=verdicts,
    )
    errors = [Delivery(Request(r.subject, "drift", ""), Outcome.FAILED, r.error) for r in failed]
    fixed = max((seen.fixed for seen in distinct.values()), default=0)
    return replace(handled, deliveries=handled.deliveries + errors, fixed=fixed)


async def _examine(
    page: Page, check: Check, heading: Heading, batch: Sequence[Recheck], most: int
) -> Answers:
    async def examine(subjects: Sequence[str]) -> dict[str, Examined]:
        seen = await check.recheck(page.tx, subjects, heading.by_row, heading.after_key, most)
        return dict.fromkeys(subjects, seen)

    alone = {recheck.subject: recheck.alone for recheck in batch}
    return await Isolation(page.tx).run(batch_and_loners(alone, alone.__getitem__), examine)


def _sightings(
    heading: Heading, batch: Sequence[Recheck], findings: Sequence[Finding]
) -> list[Sighting]:
    """Each finding with the recheck that led to it, less those that are only being verified."""
    by_subject = {recheck.subject: recheck for recheck in batch} if findings else {}
    # A finding may have no owner, or spell it in another way than the recheck does.
    nameless = Recheck("", State.ASKED, batch[0].found_by)
    sightings = []
    for finding in findings:
        subject = finding.subject if heading.by_row else finding.owner or ""
        behind = by_subject.get(subject, nameless)
        if behind.state is not State.VERIFYING:
            sightings.append(Sighting(finding, behind))
    return sightings


async def _file_again(
    page: Page,
    source: Source,
    check: Check,
    heading: Heading,
    batch: Sequence[Recheck],
    answers: Answers,
    pending: Mapping[str, Recheck],
) -> list[Recheck]:
    """Those that failed, have more findings, or still wait for a verdict. It gives the first."""
    failed, verifying = [], []
    unfinished: dict[str | None, list[Recheck]] = {}
    for recheck in batch:
        seen, next_look = answers[recheck.subject], pending.get(recheck.subject)
        if recheck.verify_until and not next_look:
            recheck = recheck._replace(found_at=None, verify_until=None, origin=None)
        if recheck.state is State.VERIFYING or (isinstance(seen, Examined) and not seen.more):
            verifying += [next_look] if next_look else []
        elif isinstance(seen, Examined):
            rest = recheck._replace(attempts=0, error=None, origin=None)
            unfinished.setdefault(seen.last_key, []).append(rest)
        elif not await _is_nobody(page, source, heading, recheck, seen):
            state = move(recheck.state, Seen.ERROR, Policy()).state
            failed.append(recheck._replace(state=state).failed(seen.error, seen.attempted))
    rechecks.file(page, heading, failed)
    rechecks.file(page, heading._replace(after_key=None), verifying)
    for after, owners in unfinished.items():
        rechecks.file(page, Heading(source.name, False, check.identity, after), owners)
    return failed


async def _is_nobody(
    page: Page, source: Source, heading: Heading, recheck: Recheck, failure: Failure
) -> bool:
    """Whether a watched column held something that no owner can be, such as too large a number."""
    if heading.by_row or not recheck.touched_at or failure.state_class != DATA_ERROR:
        return False
    column = await page.binding.lookups.owned_by(page.tx, source)
    return bool(column and not await spelt_as(page.tx, column, [recheck.subject]))


async def _wrong_already(
    page: Page,
    source: Source,
    batch: Sequence[Recheck],
    sightings: Sequence[Sighting],
    whole: Sequence[str],
) -> set[str]:
    """The touched owners whose drift was known, and so is no fault of what touched them."""
    profile, known = page.binding.profile, set()
    if profile.action_of(source) == "request" and profile.repair and not profile.repair.in_place:
        known = {recheck.subject for recheck in batch if recheck.verify_until}
    if profile.may_report(source):
        found = {sighting.owner for sighting in sightings}
        clean = [owner for owner in whole if owner not in found]
        known |= await marks.update_reported(page, source.name, list(found), clean)
    return known
