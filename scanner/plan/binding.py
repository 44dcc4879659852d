"""What a piece of work is for: a profile, one tenant of a profile, or the root of its tenants."""

from functools import cached_property

from scanner.db.transaction import Transaction
from scanner.errors import ProfileError
from scanner.plan.lookups import Lookups
from scanner.plan.tenant import Tenant
from scanner.profile.model import Profile
from scanner.profile.names import mentioned
from scanner.profile.schemas import state_name
from scanner.profile.sources import Source

OTHER_TABLE = (
    "Its state is for the tables that it was installed for: restore the search path, give the "
    "profile `schemas` or another `name`, or write the table's schema in the profile"
)


class Binding:
    """A whole profile, or one tenant of it. Its name keys its rows in the control tables."""

    def __init__(self, profile: Profile, tenant: Tenant | None = None) -> None:
        self.profile, self.tenant = profile, tenant
        self.schema = tenant.schema if tenant else None
        self.name = state_name(profile.name, self.schema)
        self.lookups = Lookups(profile, tenant)

    @property
    def is_root(self) -> bool:
        """Whether it stands for what tenants share, such as the outbox, and so has no tables."""
        return bool(self.profile.schemas and not self.schema)

    @property
    def sources(self) -> list[Source]:
        return [] if self.is_root else list(self.profile.all_sources.values())

    @property
    def source_names(self) -> list[str]:
        return [source.name for source in self.sources]

    @property
    def watched(self) -> list[Source]:
        return [source for source in self.sources if source.watch]

    @cached_property
    def pinned(self) -> list[str]:
        """The names that must go on meaning the tables that the profile was installed for."""
        return [] if self.profile.schemas else mentioned(self.profile)

    def refuse_other_table(self, problem: str | None) -> None:
        if problem:
            raise ProfileError(f"{self.name}: {problem}. {OTHER_TABLE}")

    async def verify(self, tx: Transaction) -> None:
        """Raise ProfileError unless every table and key that the profile names will do."""
        if not self.is_root:
            await self.lookups.verify(tx)
