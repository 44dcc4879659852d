"""Asking a profile's `where` and `timezone_sql` about a batch, where one owner may fail alone."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from zoneinfo import ZoneInfo

from scanner.days import find_zone, unknown_zone
from scanner.db.failures import DATA_ERROR
from scanner.db.isolation import Failure, Isolation
from scanner.db.sql import Sql
from scanner.db.transaction import Transaction
from scanner.delivery.hooks import SQL
from scanner.plan.keys import Key
from scanner.plan.walking import look_up
from scanner.profile.hook import Hook
from scanner.profile.rollover import Rollover


def zones_statement(owners: Key, hook: Hook) -> Sql:
    statement = SQL["zones"].format(hook=hook.as_result(SQL["zone_request"]))
    return statement.format(owner_type=owners.columns[0].type)


class RolloverHooks:
    def __init__(self, tx: Transaction, rollover: Rollover, owners: Key) -> None:
        self._tx, self.rollover, self.owners = tx, rollover, owners
        self._isolation = Isolation(tx)

    async def members(
        self, groups: Sequence[Sequence[str]], where: Hook | None
    ) -> dict[str, bool | Failure]:
        """Whether each is in the owners table and matches `where`."""
        answers = await self._isolation.run(groups, partial(self._members, where))
        # Text that is no value of the key's type is left from an earlier key, and is no owner.
        suspects = [owner for owner, answer in answers.items() if _data_error(answer)]
        plain = await self._isolation.run([suspects], partial(self._members, None))
        answers.update({owner: False for owner in suspects if _data_error(plain[owner])})
        return {
            owner: _named("where", answer) if where and isinstance(answer, Failure) else answer
            for owner, answer in answers.items()
        }

    async def zones(self, groups: Sequence[Sequence[str]]) -> dict[str, ZoneInfo | Failure]:
        if not (hook := self.rollover.timezone_sql):
            return {owner: self.rollover.timezone for group in groups for owner in group}
        answers = await self._isolation.run(groups, partial(self._zones, hook))
        return {
            owner: _named("timezone_sql", answer) if isinstance(answer, Failure) else answer
            for owner, answer in answers.items()
        }

    async def _members(self, where: Hook | None, batch: Sequence[str]) -> dict[str, bool]:
        found = await look_up(self._tx, replace(self.owners, where=where), batch)
        if self.rollover.table:
            return {owner: spelling.stored is not None for owner, spelling in found.items()}
        # A key that is equal but now spelt differently (citext) is gone, or it would have two rows.
        return {owner: spelling.stored == owner for owner, spelling in found.items()}

    async def _zones(self, hook: Hook, batch: Sequence[str]) -> dict[str, ZoneInfo | Failure]:
        found: dict[str, ZoneInfo | Failure] = {}
        for position, name in await self._tx.fetch(
            zones_statement(self.owners, hook), owners=batch
        ):
            zone = find_zone(name) or Failure(unknown_zone(name))
            if found.setdefault(batch[position], zone) != zone:
                found[batch[position]] = Failure("gave this owner more than one time zone")
        return {owner: found.get(owner, self.rollover.timezone) for owner in batch}


def _data_error(answer: bool | Failure) -> bool:
    return isinstance(answer, Failure) and answer.state_class == DATA_ERROR


def _named(key: str, failure: Failure) -> Failure:
    return replace(failure, error=f"rollover.{key}: {failure.error}")
