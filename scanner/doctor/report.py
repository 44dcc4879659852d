"""What the doctor has to say, and turning a database error into that."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

import asyncpg

from scanner.db.failures import RECOVERABLE, describe
from scanner.db.sql import Sql
from scanner.db.transaction import Transaction
from scanner.errors import ProfileError
from scanner.profile.hook import place, spot_of
from scanner.profile.values import read_text

_QUOTED = 60  # characters on each side of an error


class Severity(StrEnum):
    ERROR = "error"  # it cannot run
    WARNING = "warning"  # it runs, and does harm
    NOTE = "note"


@dataclass(frozen=True)
class Remark:
    severity: Severity
    path: Path
    key: str
    message: str
    more: tuple[str, ...] = ()

    @property
    def lines(self) -> list[str]:
        heading = ": ".join(filter(None, (self.severity, str(self.path), self.key, self.message)))
        return [heading, *(f"    {line}" for line in self.more)]

    def __str__(self) -> str:
        return "\n".join(self.lines)


@dataclass
class Trial:
    statement: Sql | None = None  # the last one sent, which an error's position refers to
    passed: bool = False


@dataclass
class Report:
    tx: Transaction
    path: Path
    role: str
    installed: bool = True
    refused: bool = False  # whether the role has been found to lack a privilege
    remarks: list[Remark] = field(default_factory=list)

    def add(self, severity: Severity, key: str, message: str, *more: str) -> None:
        self.remarks.append(Remark(severity, self.path, key, message, more))

    @asynccontextmanager
    async def trying(self, key: str) -> AsyncIterator[Trial]:
        """Whatever fails in the block becomes a remark on this key, and the examination goes on."""
        trial = Trial()
        try:
            async with self.tx.savepoint() as savepoint:
                savepoint.keep = False
                yield trial
            trial.passed = True
        except ProfileError as error:
            message = str(error).removeprefix(f"{self.path}: {key}: ")
            if refusal := error.refusal:  # no fault of the entry's SQL
                self.add(Severity.ERROR, key, describe(refusal), *self._cure(refusal))
            else:
                self.add(Severity.ERROR, key, message)
        except RECOVERABLE as error:
            if not self.installed and _needs_install(error):
                self.add(Severity.NOTE, key, "can be checked only after `scanner install`")
            else:
                where = self._quote(error, trial.statement)
                self.add(Severity.ERROR, key, describe(error), *where, *self._cure(error))

    def _quote(self, error: Exception, statement: Sql | None) -> list[str]:
        """The line of the profile's SQL that the error points at, with a caret under the spot."""
        if not (spot := spot_of(error, statement)):
            return []
        hook, offset = spot
        where = f"at {spot}"
        with suppress(ValueError):  # TOML's escapes can make the SQL differ from the file's text
            whole = read_text(self.path)
            if not hook.file and whole.count(hook.text) == 1:
                where = f"at {place(whole, whole.index(hook.text) + offset)} of {self.path}"
        before = hook.text[:offset].rpartition("\n")[2][-_QUOTED:].replace("\t", " ")
        after = hook.text[offset:].partition("\n")[0][:_QUOTED].replace("\t", " ")
        return [f"{where}:", f"  {before}{after}", f"  {' ' * len(before)}^"]

    def _cure(self, error: Exception) -> list[str]:
        if isinstance(error, asyncpg.InsufficientPrivilegeError):
            self.refused = True
            if getattr(error, "server_source_function", None) == "check_enable_rls":
                return [
                    "Rows hidden by row security would look like drift. Connect as the table's "
                    f"owner, or have a superuser run: ALTER ROLE {self.role} BYPASSRLS;"
                ]
            return [
                f"Grant {self.role} what is listed under `privileges`, and whatever the functions "
                "that this calls read or write."
            ]
        hint = getattr(error, "hint", None)
        return [hint] if hint else []


def _needs_install(error: Exception) -> bool:
    missing = isinstance(error, asyncpg.UndefinedTableError | asyncpg.InvalidSchemaNameError)
    return missing and ('"scanner.' in str(error) or '"scanner"' in str(error))
