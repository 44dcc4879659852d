"""What a profile's names mean in one database: looked up when first needed, and remembered."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from scanner.db.sql import Sql
from scanner.db.transaction import Transaction
from scanner.errors import ProfileError
from scanner.plan.declared import Declared, plan_entry
from scanner.plan.due_table import DueTable
from scanner.plan.keys import Key
from scanner.plan.ranking import require_whole_groups
from scanner.plan.references import plan_reference
from scanner.plan.rules import RulePlan, plan_rule, require_owner_type
from scanner.plan.tables import Column, Table, read_table, unchanged
from scanner.plan.tenant import Tenant
from scanner.profile.hook import Hook
from scanner.profile.model import Profile
from scanner.profile.references import Reference
from scanner.profile.rules import Rule
from scanner.profile.sources import Derived, Keyed, Source

# A page that reads the replica first looks its tables up one transaction before it writes them.
_STILL_CONFIRMED = 16


class Stale(Exception):
    """The page went by a table that a migration has changed, and has to be run again."""


class Lookups:
    """Each look-up also puts the tenant first on the search path, and sets the profile's zone."""

    def __init__(self, profile: Profile, tenant: Tenant | None) -> None:
        self._profile, self._tenant = profile, tenant
        self._schema = tenant.schema if tenant else None
        self._tables: dict[str, Table] = {}
        self._used: list[str] = []  # the tables that the next page confirms, the latest last
        self._keys: dict[str, Key] = {}
        self._entries: dict[str, Declared] = {}
        self._rules: dict[str, RulePlan] = {}

    def forget(self) -> None:
        """Look everything up afresh, since a migration may have changed it."""
        self._tables.clear()
        self._used.clear()
        self._keys.clear()
        self._entries.clear()
        self._rules.clear()

    def replan(self, source: Source) -> None:
        """An entry's formulas also depend on tables that the profile does not name."""
        self._entries.pop(source.name, None)
        self._rules.pop(source.name, None)

    async def confirm(self, tx: Transaction) -> None:
        """Send the deferred writes, and raise Stale if a table has changed since it was read.

        It comes last in a page, since the tables that the page has used can no longer change.
        Only those and a few recent ones are looked at, since a profile may have hundreds.
        """
        same = unchanged({name: self._tables[name] for name in self._used if name in self._tables})
        self._used = self._used[-_STILL_CONFIRMED:]
        if self._tenant and self._tables:
            same = Sql.concat("select (", same, ") and not exists (", self._tenant.strays(), ")")
        if not await tx.flush(same):
            self.forget()
            raise Stale

    async def owners(self, tx: Transaction) -> Key:
        if not self._profile.owners:
            raise ProfileError(
                f"{self._profile.path}: has no [owners], so there is nobody to ask for"
            )
        key = await self._key(tx, "owners", self._profile.owners, None)
        with self.blaming("owners"):
            if len(key.columns) > 1:
                raise ProfileError(
                    f"the primary key of {key.table.name} has several columns: "
                    "name one unique column as `key`"
                )
        return key

    async def owner(self, tx: Transaction) -> Column:
        """The column that gives the type of a request's owner."""
        asking = self._asking
        if asking and not self._profile.owners and (column := await self.owned_by(tx, asking[0])):
            return column
        return (await self.owners(tx)).columns[0]

    @property
    def _asking(self) -> list[Source]:
        """The entries and rules that request repairs."""
        entries: list[Derived | Rule] = [*self._profile.derived, *self._profile.rules]
        return [entry for entry in entries if entry.action == "request"]

    async def owned_by(self, tx: Transaction, source: Source) -> Column | None:
        """The column of the source's own table that holds each row's owner, if it has one."""
        if isinstance(source, Derived):
            return (await self.declared(tx, source)).owner
        if isinstance(source, Rule):
            return (await self.rule(tx, source)).owner
        table, owners = (await self.key(tx, source)).table, await self.owners(tx)
        with self.blaming(source.label):
            if source.owner:
                return table.column(source.owner)
            if table.name == owners.table.name:
                return owners.columns[0]
            if source.settle or source.watch:
                raise ProfileError(
                    f"`{'settle' if source.settle else 'watch'}` looks at an owner's rows again: "
                    f"name the column of {table.name} that holds the owner, as `owner`"
                )
        return None

    async def is_verified(self, tx: Transaction, name: str | None) -> bool:
        """Whether the repairs that this source requests are checked afterwards."""
        source = self._profile.all_sources.get(name or "")
        if not (source and self._profile.verify_within):
            return False
        with suppress(ProfileError):
            return isinstance(source, Derived) or bool(await self.owned_by(tx, source))
        return False

    async def key(self, tx: Transaction, source: Source) -> Key:
        if isinstance(source, Derived):
            return (await self.declared(tx, source)).key
        if isinstance(source, Rule):
            return (await self.rule(tx, source)).key
        return await self._key(tx, source.label, source, source.where)

    async def declared(self, tx: Transaction, entry: Derived) -> Declared:
        await self._enter(tx)
        if entry.name not in self._entries:
            owners = await self.owners(tx) if self._profile.owners else None
            with self.blaming(entry.label):
                table = await self.table(tx, entry.table)
                async with tx.in_zone(entry.time_zone):
                    self._entries[entry.name] = await _plan(tx, entry, table, owners)
        self._use(entry.table)
        return self._entries[entry.name]

    async def rule(self, tx: Transaction, rule: Rule) -> RulePlan:
        await self._enter(tx)
        if rule.name not in self._rules:
            owners = await self.owners(tx) if self._profile.owners else None
            follows = rule.action == "request" and (owners or rule is not self._asking[0])
            expected = await self.owner(tx) if follows else None
            with self.blaming(rule.label):
                table = await self.table(tx, rule.table)
                async with tx.in_zone(rule.time_zone):
                    plan = await plan_rule(tx, rule, table, owners)
                if expected:
                    require_owner_type(plan, expected)
            self._rules[rule.name] = plan
        self._use(rule.table)
        return self._rules[rule.name]

    async def owners_entries(self, tx: Transaction) -> list[Derived]:
        """The entries that are recomputed for an owner whose repair is asked for."""
        if not self._profile.owners:
            return []
        entries = []
        for entry in self._profile.derived:
            try:
                table, owners = await self.table(tx, entry.table), await self.owners(tx)
                belongs = bool(entry.owner) or table.name == owners.table.name
            except ProfileError:
                belongs = True  # its recheck will say what is wrong
            if belongs and entry.action == "write":
                entries.append(entry)
        return entries

    async def _key(self, tx: Transaction, name: str, section: Keyed, where: Hook | None) -> Key:
        await self._enter(tx)
        if name not in self._keys:
            with self.blaming(name):
                table = await self.table(tx, section.table)
                self._keys[name] = Key.choose(table, section.key, where)
        self._use(section.table)
        return self._keys[name]

    async def due_table(self, tx: Transaction) -> DueTable:
        rollover = self._profile.rollover
        assert rollover is not None
        if not rollover.table:
            return DueTable.of_scanner()
        with self.blaming("rollover"):
            return DueTable.of_application(await self.table(tx, rollover.table), rollover)

    async def verify(self, tx: Transaction) -> None:
        """Raise ProfileError unless every table and key that the profile names will do."""
        self.forget()
        if self._profile.owners:
            await self.owners(tx)
        for source in self._profile.all_sources.values():
            await self.owned_by(tx, source)
        if self._profile.rollover:
            await self.due_table(tx)

    async def table(self, tx: Transaction, name: str) -> Table:
        await self._enter(tx)
        if self._profile.schemas and not self._tenant:
            raise ProfileError("with `schemas`, only a tenant has tables")
        try:
            if self._tenant and not self._tables:
                await self._tenant.require_own_tables(tx)
            table = self._tables.get(name) or await read_table(tx, name)
        except ProfileError:
            if self._tenant:
                await self._tenant.require_usage(tx)
            raise
        self._tables[name] = table
        self._use(name)
        return table

    async def _enter(self, tx: Transaction) -> None:
        await tx.enter(self._schema)
        await tx.use_zone(self._profile.time_zone)

    def _use(self, table: str) -> None:
        """An entry's plan also rests on the owners' table."""
        names = [self._profile.owners.table, table] if self._profile.owners else [table]
        self._used = [name for name in self._used if name not in names] + names

    @contextmanager
    def blaming(self, key: str) -> Iterator[None]:
        try:
            yield
        except ProfileError as error:
            message = f"{self._profile.path}: {key}: {error}"
            raise ProfileError(message, refusal=error.refusal) from None


async def _plan(tx: Transaction, entry: Derived, table: Table, owners: Key | None) -> Declared:
    if isinstance(entry, Reference):
        return await plan_reference(tx, entry, table, owners)
    plan = await plan_entry(tx, entry, table, owners)
    await require_whole_groups(tx, plan)
    return plan
