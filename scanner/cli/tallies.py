"""What `sweep` and `request` print when they end."""

from collections.abc import Iterator, Mapping

from scanner.plan.binding import Binding
from scanner.profile.model import Profile
from scanner.runner.summing import summed
from scanner.runner.tally import Tally
from scanner.wording import counted, not_compared_words, printable, some_of


def print_tallies(tallies: Mapping[Binding, Tally], unit: str) -> int:
    """Gives the exit code.

    A tenant has lines of its own only if something is left. Its profile's give the sum.
    """
    for binding, tally in tallies.items():
        if binding.tenant and tally.ok:
            continue
        profile, counts = binding.profile, []
        if binding.is_root:
            its = [t for b, t in tallies.items() if b.tenant and b.profile is profile]
            tally = summed(tally, its)
            counts.append(counted(len(its), "tenant"))
        counts += [f"{tally.examined:,} {unit}", *_counts(profile, tally)]
        for line in [", ".join(counts), *_remarks(binding, tally), *tally.problems]:
            print(printable(f"{binding.name}: {line}"))
    return 0 if all(tally.ok for tally in tallies.values()) else 1


def _counts(profile: Profile, tally: Tally) -> Iterator[str]:
    if any(entry.action == "write" for entry in profile.derived):
        yield f"{counted(tally.written, 'row')} written"
    if profile.repair and profile.repair.in_place:
        yield f"{tally.enqueued:,} repaired"
    elif profile.repair:
        yield f"{tally.enqueued:,} repairs requested"
        yield f"{tally.covered:,} already covered"
    yield f"{tally.undelivered:,} waiting for a retry"


def _remarks(binding: Binding, tally: Tally) -> Iterator[str]:
    profile = binding.profile
    if profile.repair and profile.repair.relayed and not binding.tenant:
        line = f"{counted(tally.relayed, 'job')} relayed, {tally.unrelayed:,} left in the outbox"
        yield f"{line}: {tally.relay_error}" if tally.relay_error else line
    if tally.verdicts:
        healed, unhealed = tally.verdicts
        line = f"{healed:,} healed, {unhealed:,} unhealed"
        yield f"{line}; `scanner status` names them" if unhealed else line
    for name in tally.unverified:
        yield f"{name} has no `owner` column, or `verify_within` is off, so was not verified"
    if tally.undelivered and profile.derived:
        yield "`scanner status` says why they wait"
    if tally.skipped:
        yield f"{tally.skipped:,} rows skipped; `scanner status` lists them"
    for source, count in tally.not_compared.items():
        yield f"{source} has {not_compared_words(count)}"
    # After a pause or a failure, they have only not had their next look.
    if tally.settling and not tally.problems:
        line = f"{counted(tally.settling, 'finding')} kept changing, and did not settle"
        yield f"{line}: {some_of(tally.changing, tally.settling)}" if tally.changing else line
    if tally.held and not tally.problems:
        yield (
            f"{counted(tally.held, 'finding')} must wait: for a whole sweep of a new entry, for an "
            "entry that it is built on, or for rows that keep changing to come to rest"
        )
    for source, count in tally.reported.items():
        yield (
            f"{source} has drift that is only reported, for {counted(count, 'owner')}; "
            "`scanner audit` lists it"
        )
