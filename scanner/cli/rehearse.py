"""`scanner rehearse`."""

from collections.abc import Iterator, Sequence
from typing import Annotated

import typer

from scanner.cli.command import Sources, connected, paced, print_failures
from scanner.cli.progress import progress_bars
from scanner.db.failures import RECORDED
from scanner.delivery.rehearsal import Written
from scanner.errors import ScannerError
from scanner.profile.repair import Repair
from scanner.runner import rehearse as rehearsing
from scanner.runner.runner import Runner
from scanner.runner.source_option import choose_sources, misfit, refused
from scanner.settings import Settings
from scanner.store.requests import Delivery, Outcome
from scanner.wording import counted, printable


@paced()
async def rehearse(
    settings: Settings,
    source: Sources = None,
    limit: Annotated[int, typer.Option(min=1, max=10_000, help="Owners of each source.")] = 20,
) -> int:
    """Try your own repair on real findings, say what it did, and roll it back."""
    ok, rehearsals, refusals = True, [], []
    async with connected(settings) as (db, bindings):
        chosen = [
            (binding, name, binding.profile.repair)
            for binding, name in choose_sources(bindings, source or [])
            if binding.profile.repair
            and binding.profile.action_of(binding.profile.source(name)) == "request"
        ]
        if not chosen:
            raise ScannerError(
                "no such source asks for a [repair], so there is none to rehearse. "
                "For a declared entry, `scanner audit` shows what would be written"
            )
        with progress_bars() as show:
            runner = Runner.to_the_end(settings, db)
            for binding, name, repair in chosen:
                try:
                    problem = await misfit(db, binding, [name])
                except RECORDED as error:
                    refusals.append(refused(f"{binding.name}/{name}", error))
                    continue
                if problem:
                    print(printable(f"{binding.name}/{name}: failed: {problem}"))
                    ok = False
                    continue
                done = await rehearsing.rehearse(runner, binding, name, limit, show)
                rehearsals.append(done)
                for line in _lines(f"{binding.name}/{name}", repair, done):
                    print(printable(line))
                failed = any(d.outcome is Outcome.FAILED for d in done.tried.values())
                broken = repair.in_place and _still_broken(done)
                ok = ok and not (done.error or done.written_for_nobody or failed or broken)
    if rehearsals or not refusals:
        print(printable(_what_stays(rehearsals)), flush=True)
    if refusals:
        return print_failures(*refusals)
    return 0 if ok else 1


def _what_stays(rehearsals: Sequence[rehearsing.Rehearsal]) -> str:
    opening = "Every row was rolled back. PostgreSQL does not roll back sequences"
    if moved := sorted({name for done in rehearsals for name in done.sequences}):
        return f"{opening}, and these have moved: {', '.join(moved)}."
    if any(done.error for done in rehearsals):
        return f"{opening}, so any that the repair used have moved."
    return "Everything was rolled back."


def _still_broken(done: rehearsing.Rehearsal) -> list[str]:
    return [owner for owner, d in done.tried.items() if d.delivered and owner in done.broken]


def _lines(label: str, repair: Repair, done: rehearsing.Rehearsal) -> Iterator[str]:
    if done.written_for_nobody:
        yield f"{label}: the repair writes with an empty `request`. Is a join with it missing?"
        yield from _writes(done.written_for_nobody)
        return
    delivered, broken = sum(d.delivered for d in done.tried.values()), len(_still_broken(done))
    if not done.tried:
        yield f"{label}: {done.examined:,} rows examined, and no finding to try the repair on"
    elif repair.in_place:
        tried = counted(len(done.tried), "owner")
        yield f"{label}: {tried} tried, {delivered - broken:,} repaired, {broken:,} still broken"
    else:
        yield f"{label}: {counted(len(done.tried), 'owner')} tried, {delivered:,} would have a job"
    for owner, delivery in done.tried.items():
        yield f"  {owner}: {_outcome(repair, delivery, owner in done.broken)}"
    yield from _writes(done.written)
    if done.error:
        yield f"{label} failed: {done.error}"


def _outcome(repair: Repair, delivery: Delivery, broken: bool) -> str:
    if not delivery.delivered:
        return (
            f"not tried: {delivery.error}"
            if delivery.outcome is Outcome.BUSY
            else f"failed: {delivery.error}"
        )
    if repair.in_place:
        return "still broken" if broken else "repaired, and the check no longer finds it"
    if delivery.outcome is Outcome.COVERED:
        return "a job is already waiting"
    job = " ".join(filter(None, ("job", delivery.job_id, repair.task and f"for {repair.task}")))
    said = f"{job} with {delivery.request.metadata}"
    return said if broken else f"{said}; the check no longer finds it"


def _writes(written: Written) -> Iterator[str]:
    for (table, verb), count in sorted(written.items()):
        yield f"  {counted(count, 'row')} {verb} in {table}"
