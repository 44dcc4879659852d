"""What the control schema holds for one source, one profile or everyone, at any of its versions."""

from dataclasses import dataclass
from typing import NamedTuple

from asyncpg import Record

from scanner.db.sql import Sql, queries
from scanner.db.transaction import Transaction
from scanner.install.registration import MARKER
from scanner.install.triggers import tables_with_triggers
from scanner.install.watches import PARTS

SQL = {name: each.format(marker=MARKER, **PARTS) for name, each in queries("leaving").items()}


class Pause(NamedTuple):
    profile: str
    source: str  # empty if the whole profile is paused
    reason: str | None


class TableShare(NamedTuple):
    table: str  # quoted
    chosen: Sql  # the condition that picks the share's rows


@dataclass(frozen=True)
class Inventory:
    rows: dict[str, int]  # by table, for those that have any
    pauses: list[Pause]
    undoable: int  # writes in the journal that `undo` could take back
    cron_jobs: list[str]  # that `takeover` switched off
    watched_tables: list[str]


@dataclass(frozen=True)
class Share:
    """A part of the schema's contents. With no profile it is all of them."""

    tx: Transaction
    profile: str | None = None
    source: str | None = None

    async def inventory(self) -> Inventory:
        rows = {
            name: await self.tx.value(SQL["count"].format(table=table, chosen=chosen))
            for name, (table, chosen) in (await self.tables()).items()
        }
        if "journal_rows" in rows:  # the two tables' entries are counted as one, through their view
            counting = SQL["count"].format(
                table="scanner.journal", chosen=self._chosen("of_source")
            )
            rows["journal"] = await self.tx.value(counting)
            del rows["journal_rows"], rows["journal_pages"]
        rows = {name: count for name, count in rows.items() if count}

        async def about(table: str, statement: str) -> list[Record]:
            return await self.fetch(statement) if table in rows else []

        if self.profile:
            waiting = await about("watches", "watched_changes")
            watched = [row["shown"] for row in await about("watches", "watched_tables")]
        else:
            waiting = await about("watches", "all_changes")
            watched = await tables_with_triggers(self.tx)
        if changes := sum(row[0] for row in waiting):
            rows["inbox"] = changes
        cron_jobs = SQL["cron_jobs"].format(chosen=self._chosen("of_profile"))
        return Inventory(
            rows,
            [Pause(*row) for row in await about("pauses", "pauses")],
            sum(row[0] for row in await about("journal", "undoable")),
            [row[0] for row in await self.tx.fetch(cron_jobs)] if "takeovers" in rows else [],
            watched,
        )

    async def tables(self) -> dict[str, TableShare]:
        """Each control table that can hold rows of this share, by name."""
        needed = {"profile", "source"} if self.source else {"profile"}
        return {
            name: TableShare(
                quoted, self._chosen("of_source" if "source" in columns else "of_profile")
            )
            for name, quoted, columns in await self.tx.fetch(SQL["tables"])
            if needed <= {*columns}
        }

    async def fetch(self, statement: str) -> list[Record]:
        return await self.tx.fetch(SQL[statement].format(chosen=self._chosen("of_source")))

    def _chosen(self, condition: str) -> Sql:
        return SQL[condition].bind(profile=self.profile, source=self.source)
