"""The state in the control tables that none of the loaded profiles accounts for."""

import shlex
from collections.abc import Sequence

from pydantic import BaseModel, computed_field

from scanner.db.sql import queries
from scanner.db.transaction import Transaction
from scanner.install.registration import MARKER
from scanner.plan.binding import Binding

_UNCLAIMED = queries("unclaimed")["unclaimed"].format(marker=MARKER)


class Unclaimed(BaseModel):
    profile: str
    source: str | None = None  # None for a whole profile
    registered: bool = True  # if not, only catalog changes have named it
    renamed_to: str | None = None
    paused: bool = False
    outbox: int = 0
    retries: int = 0
    rechecks: int = 0
    catalog_scopes: int = 0

    @computed_field  # type: ignore[prop-decorator]
    @property
    def waiting(self) -> int:
        return self.outbox + self.retries + self.rechecks + self.catalog_scopes

    @property
    def summary(self) -> str:
        counts = {
            "outbox": self.outbox,
            "retries": self.retries,
            "rechecks": self.rechecks,
            "catalog": self.catalog_scopes,
        }
        work = ", ".join(f"{name} {count:,}" for name, count in counts.items() if count)
        name = f"{self.profile}/{self.source}" if self.source else self.profile
        state = f"work waiting ({work})" if work else "no work waiting"
        return f"{name} is in no loaded profile, and has {'a pause and ' * self.paused}{state}"

    @property
    def advice(self) -> str:
        if self.renamed_to and not self.source:
            return (
                f"It was renamed to {self.renamed_to}. Mend any trigger that still passes the old "
                "name to catalog_changed; `scanner install` then carries this work over."
            )
        target = shlex.quote(self.profile)
        if self.source:
            target += f" --source {self.source}"
        return (
            "Another daemon may run it. If none does, carry it over with `renamed_from`, "
            f"or run `scanner forget {target}`."
        )


async def read_unclaimed(tx: Transaction, loaded: Sequence[Binding]) -> list[Unclaimed]:
    """Of a tenant whose schema has gone, the state is kept, and so is listed here."""
    claimed = [(b.name, name) for b in loaded if not b.tenant for name in b.profile.source_names]
    rows = await tx.fetch(
        _UNCLAIMED,
        loaded=[binding.name for binding in loaded],
        profiles=[profile for profile, _ in claimed],
        sources=[source for _, source in claimed],
    )
    return [Unclaimed(**row) for row in rows]
