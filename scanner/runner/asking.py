"""A whole `scanner request`: which profiles and entries it means, and seeing each through."""

from collections.abc import Mapping, Sequence

from scanner.errors import ScannerError
from scanner.plan.binding import Binding
from scanner.relay.senders import sender_for
from scanner.runner import request
from scanner.runner.relaying import relay_jobs
from scanner.runner.runner import Runner, ShowProgress
from scanner.runner.source_option import choose_sources, misfit
from scanner.runner.tally import Tally


def choose_entries(
    bindings: Sequence[Binding], source: str | None, *, everyone: bool
) -> dict[Binding, str | None]:
    """For each profile or tenant that is meant: its one entry, or None for its owners' repair."""
    if source:
        chosen = choose_sources(bindings, [source])
    else:
        chosen = [(binding, "") for binding in bindings if not binding.is_root]
    if not chosen:
        raise ScannerError("there is no tenant")
    if everyone:
        chosen = [(binding, "") for binding, _ in chosen if binding.profile.owners] or chosen
    elif len(chosen) > 1:
        if all(binding.tenant for binding, _ in chosen):
            raise ScannerError("say whose owners these are with --schema")
        files = ", ".join(str(binding.profile.path) for binding, _ in chosen)
        raise ScannerError(f"say whose owners these are with --profile, one of: {files}")
    return {binding: name or _only_entry(binding, everyone) for binding, name in chosen}


def _only_entry(binding: Binding, everyone: bool) -> str | None:
    """A profile with no [owners] has only entries to recompute, and rules to check."""
    profile = binding.profile
    if profile.owners and (profile.repair or profile.derived):
        return None
    if profile.owners:
        raise ScannerError(f"{profile.name} has no [repair] and no [[derived]] entry to ask for")
    if everyone:
        raise ScannerError(f"{profile.name} has no [owners]: run `scanner sweep` instead")
    if len(profile.source_names) > 1:
        names = ", ".join(profile.source_names)
        raise ScannerError(f"{profile.name} has no [owners]: give --source, one of: {names}")
    return profile.source_names[0]


async def ask_for(
    runner: Runner,
    bindings: Sequence[Binding],
    entries: Mapping[Binding, str | None],
    owners: Sequence[str] | None,
    show: ShowProgress,
    *,
    orphans: bool,
) -> dict[Binding, Tally]:
    """Request these owners, or with none everyone, and then relay the jobs."""
    tallies = {}
    for binding, entry in entries.items():
        tallies[binding] = await _ask(runner, binding, entry, owners, show, orphans)
    asked = {binding.profile.name for binding, entry in entries.items() if not entry}
    for binding in bindings:
        if binding.name in asked:
            await relay_jobs(runner, binding, tallies.setdefault(binding, Tally()))
    return tallies


async def _ask(
    runner: Runner,
    binding: Binding,
    entry: str | None,
    owners: Sequence[str] | None,
    show: ShowProgress,
    orphans: bool,
) -> Tally:
    db = runner.db
    if not entry:
        sender_for(binding.profile)  # so that a missing secret requests nothing
    if binding.tenant and (problem := await misfit(db, binding, binding.source_names)):
        return Tally(problems=[f"failed: {problem}"])
    if not owners:
        tally = await request.request_everyone(runner, binding, show)
    elif entry:
        found = await request.find_entry_owners(db, binding, entry, owners)
        tally = await request.request_owners(runner, binding, found, show, entry)
    else:
        found = await request.find_owners(db, binding, owners, orphans=orphans)
        tally = await request.request_owners(runner, binding, found, show)
    await request.recompute(runner, binding, tally, entry)
    return tally
