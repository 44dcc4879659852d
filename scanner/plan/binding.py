"""A profile joined to one database. Tables are looked up when first needed, and remembered."""

from collections.abc import Iterator
from contextlib import contextmanager

from scanner.db.transaction import Transaction
from scanner.errors import ProfileError
from scanner.plan.due_table import DueTable
from scanner.plan.keys import Key
from scanner.plan.tables import Column, Table, read_table
from scanner.profile.hook import Hook
from scanner.profile.model import Keyed, Profile, Source


class Binding:
    def __init__(self, profile: Profile) -> None:
        self.profile = profile
        self.name = profile.name
        self._tables: dict[str, Table] = {}
        self._keys: dict[str, Key] = {}

    def forget(self) -> None:
        """Look everything up afresh, since a migration may have changed it."""
        self._tables.clear()
        self._keys.clear()

    def forget_source(self, source: Source) -> None:
        self._tables.pop(source.table, None)
        self._keys.pop(f"sources.{source.name}", None)

    async def owners(self, tx: Transaction) -> Key:
        key = await self._key(tx, "owners", self.profile.owners, None)
        with self.blaming("owners"):
            if len(key.columns) > 1:
                raise ProfileError(
                    f"the primary key of {key.table.name} has several columns: "
                    "name one unique column as `key`"
                )
        return key

    async def owner(self, tx: Transaction) -> Column:
        return (await self.owners(tx)).columns[0]

    async def key(self, tx: Transaction, source: Source) -> Key:
        return await self._key(tx, f"sources.{source.name}", source, source.where)

    async def _key(self, tx: Transaction, name: str, section: Keyed, where: Hook | None) -> Key:
        if name not in self._keys:
            with self.blaming(name):
                table = await self.table(tx, section.table)
                self._keys[name] = Key.choose(table, section.key, where)
        return self._keys[name]

    async def due_table(self, tx: Transaction) -> DueTable:
        rollover = self.profile.rollover
        assert rollover is not None
        if not rollover.table:
            return DueTable.of_scanner()
        with self.blaming("rollover"):
            return DueTable.of_application(await self.table(tx, rollover.table), rollover)

    async def verify(self, tx: Transaction) -> None:
        """Raise ProfileError unless every table and key that the profile names will do."""
        self.forget()
        await self.owners(tx)
        for source in self.profile.sources:
            await self.key(tx, source)
        if self.profile.rollover:
            await self.due_table(tx)

    async def table(self, tx: Transaction, name: str) -> Table:
        table = self._tables.get(name) or await read_table(tx, name)
        self._tables[name] = table
        return table

    @contextmanager
    def blaming(self, key: str) -> Iterator[None]:
        try:
            yield
        except ProfileError as error:
            raise ProfileError(f"{self.profile.path}: {key}: {error}") from None
