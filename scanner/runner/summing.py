"""Adding up what a command has done for each of a profile's tenants."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from scanner.runner.tally import Tally


def summed(root: Tally, tenants: Sequence[Tally]) -> Tally:
    """The tenants' counts, with the root's own figures of the relay and its own problems."""
    verdicts = [tally.verdicts for tally in tenants if tally.verdicts]
    healed, unhealed = sum(each[0] for each in verdicts), sum(each[1] for each in verdicts)
    not_compared = Counter[str]()
    for tally in tenants:
        not_compared.update(tally.not_compared)
    return replace(
        root,
        examined=sum(tally.examined for tally in tenants),
        enqueued=sum(tally.enqueued for tally in tenants),
        covered=sum(tally.covered for tally in tenants),
        undelivered=sum(tally.undelivered for tally in tenants),
        skipped=sum(tally.skipped for tally in tenants),
        not_compared=not_compared,
        written=sum(tally.written for tally in tenants),
        settling=sum(tally.settling for tally in tenants),
        verdicts=(healed, unhealed) if verdicts else root.verdicts,
        unverified=list(dict.fromkeys(name for tally in tenants for name in tally.unverified)),
    )
