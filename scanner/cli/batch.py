"""`scanner sweep` and `scanner request`."""

from dataclasses import replace
from typing import Annotated, Any

import typer

from scanner.cli.command import Sources, installed, paced
from scanner.cli.progress import progress_bars
from scanner.errors import ScannerError
from scanner.plan.binding import Binding
from scanner.relay.senders import sender_for
from scanner.runner import request as requesting
from scanner.runner.relaying import relay_jobs
from scanner.runner.runner import Runner
from scanner.runner.source_option import choose_sources, misfit
from scanner.runner.sweep import sweep_all
from scanner.runner.tally import Tally
from scanner.settings import Settings
from scanner.wording import counted, printable


@paced("journal_keep", "replica_url")
async def sweep(
    settings: Settings,
    source: Sources = None,
    until_clean: Annotated[
        bool, typer.Option("--until-clean", help="Repeat until a round changes nothing.")
    ] = False,
    verify: Annotated[
        bool, typer.Option("--verify", help="Wait to see each repair heal, and exit 1 if not.")
    ] = False,
) -> int:
    """Check every row once, at full speed, and mend or deliver what is found."""
    async with installed(settings) as (db, bindings):
        with progress_bars() as show:
            runner, wanted = Runner.to_the_end(settings, db), source or []
            tallies = await sweep_all(
                runner, bindings, wanted, show, until_clean=until_clean, verify=verify
            )
    return _report(tallies, "rows examined")


@paced()
async def request(
    settings: Settings,
    owners: Annotated[list[str] | None, typer.Argument(metavar="OWNER...")] = None,
    everyone: Annotated[bool, typer.Option("--all", help="Every owner.")] = False,
    orphans: Annotated[
        bool, typer.Option("--orphans", help="Accept owners missing from the owners table.")
    ] = False,
    source: Annotated[
        str | None, typer.Option(metavar="NAME", help="Recompute only this declared entry.")
    ] = None,
) -> int:
    """Ask for these owners' repair now."""
    if bool(owners) == everyone:
        raise ScannerError("name some owners or give --all, and not both")
    if source and everyone:
        raise ScannerError("for every owner of one entry, run `scanner sweep --source NAME`")
    async with installed(settings) as (db, bindings):
        working = [binding for binding in bindings if not binding.is_root]
        chosen = choose_sources(bindings, [source]) if source else [(b, "") for b in working]
        if not chosen or (owners and chosen[1:] and all(b.tenant for b, _ in chosen)):
            raise ScannerError(
                "say whose owners these are with --schema" if chosen else "there is no tenant"
            )
        if owners and len(chosen) > 1:
            files = ", ".join(str(binding.profile.path) for binding, _ in chosen)
            raise ScannerError(f"say whose owners these are with --profile, one of: {files}")
        if everyone:
            chosen = [(b, "") for b, _ in chosen if b.profile.owners] or chosen
        entries = {binding: name or _only_entry(binding, everyone) for binding, name in chosen}
        with progress_bars() as show:
            runner, tallies = Runner.to_the_end(settings, db), {}
            for binding, entry in entries.items():
                if not entry:
                    sender_for(binding.profile)  # so that a missing secret requests nothing
                if binding.tenant and (problem := await misfit(db, binding, binding.source_names)):
                    tallies[binding] = Tally(problems=[f"failed: {problem}"])
                    continue
                if not owners:
                    tally = await requesting.request_everyone(runner, binding, show)
                else:
                    found = await (
                        requesting.find_entry_owners(db, binding, entry, owners)
                        if entry
                        else requesting.find_owners(db, binding, owners, orphans=orphans)
                    )
                    tally = await requesting.request_owners(runner, binding, found, show, entry)
                await requesting.recompute(runner, binding, tally, entry)
                tallies[binding] = tally
            asked = {binding.profile.name for binding, entry in entries.items() if not entry}
            for binding in (b for b in bindings if b.name in asked):
                await relay_jobs(runner, binding, tallies.setdefault(binding, Tally()))
    return _report(tallies, "owners")


def _only_entry(binding: Binding, everyone: bool) -> str | None:
    """A profile with no [owners] has only entries to recompute."""
    profile = binding.profile
    if profile.owners and (profile.repair or profile.derived):
        return None
    if profile.owners:
        raise ScannerError(f"{profile.name} has no [repair] and no [[derived]] entry to ask for")
    if everyone:
        raise ScannerError(f"{profile.name} has no [owners]: run `scanner sweep` instead")
    if len(profile.derived) > 1:
        names = ", ".join(profile.source_names)
        raise ScannerError(f"{profile.name} has no [owners]: give --source, one of: {names}")
    return profile.derived[0].name


def _report(tallies: dict[Binding, Tally], unit: str) -> int:
    """A tenant has lines of its own only if something is left. Its profile's give the sum."""
    for binding, tally in tallies.items():
        if binding.tenant and tally.ok:
            continue
        profile, counts = binding.profile, []
        if binding.is_root:
            its = [t for b, t in tallies.items() if b.tenant and b.profile is profile]
            tally = _summed(tally, its)
            counts.append(counted(len(its), "tenant"))
        counts.append(f"{tally.examined:,} {unit}")
        if any(entry.action == "write" for entry in profile.derived):
            counts.append(f"{counted(tally.written, 'row')} written")
        if profile.repair and profile.repair.in_place:
            counts.append(f"{tally.enqueued:,} repaired")
        elif profile.repair:
            counts += [
                f"{tally.enqueued:,} repairs requested",
                f"{tally.covered:,} already covered",
            ]
        lines = [", ".join([*counts, f"{tally.undelivered:,} waiting for a retry"])]
        if profile.repair and profile.repair.relayed and not binding.tenant:
            line = (
                f"{counted(tally.relayed, 'job')} relayed, {tally.unrelayed:,} left in the outbox"
            )
            lines.append(line + f": {tally.relay_error}" * bool(tally.relay_error))
        if tally.verdicts:
            healed, unhealed = tally.verdicts
            more = "; `scanner status` names them" * bool(unhealed)
            lines.append(f"{healed:,} healed, {unhealed:,} unhealed{more}")
        lines += [
            f"{name} has no `owner` column, or `verify_within` is off, so was not verified"
            for name in tally.unverified
        ]
        if tally.undelivered and profile.derived:
            lines.append("`scanner status` says why they wait")
        if tally.skipped:
            lines.append(f"{tally.skipped:,} rows skipped; `scanner status` lists them")
        if tally.settling:
            lines.append(f"{counted(tally.settling, 'finding')} kept changing, and did not settle")
        for source, count in tally.reported.items():
            lines.append(
                f"{source} has drift that is only reported, for {counted(count, 'owner')}; "
                "`scanner audit` lists it"
            )
        for line in [*lines, *tally.problems]:
            print(printable(f"{binding.name}: {line}"))
    return 0 if all(tally.ok for tally in tallies.values()) else 1


def _summed(root: Tally, tenants: list[Tally]) -> Tally:
    counts = ("examined", "enqueued", "covered", "undelivered", "skipped", "written", "settling")
    sums: dict[str, Any] = {name: sum(getattr(t, name) for t in tenants) for name in counts}
    if verdicts := [tally.verdicts for tally in tenants if tally.verdicts]:
        sums["verdicts"] = tuple(map(sum, zip(*verdicts, strict=True)))
    unverified = dict.fromkeys(name for tally in tenants for name in tally.unverified)
    return replace(root, unverified=[*unverified], **sums)
