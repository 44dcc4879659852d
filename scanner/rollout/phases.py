"""Applying a release in phases, so that a parameter reaches one file and no other."""

import asyncio
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass

from scanner.errors import ScannerError
from scanner.rollout.evidence import Evidence
from scanner.rollout.supabase import PhaseFailed, Supabase, workdir
from scanner.rollout.values import Release

Presets = Mapping[str, Mapping[str, str]]


@dataclass(frozen=True)
class Phase:
    """One push, and so one connection."""

    name: str
    files: list[str]
    parameters: Mapping[str, str]

    def __str__(self) -> str:
        settings = "".join(f" with {name}={value}" for name, value in self.parameters.items())
        return f"{self.name}: {', '.join(self.files)}{settings}"


def plan(files: Sequence[str], presets: Presets) -> list[Phase]:
    phases: list[Phase] = []
    for file in files:
        if phases and not phases[-1].parameters and not presets.get(file):
            phases[-1].files.append(file)
        else:
            phases.append(Phase(f"phase {len(phases) + 1}", [file], presets.get(file, {})))
    return phases


@dataclass
class Rollout:
    release: Release
    presets: Presets
    cli: Supabase
    say: Callable[[str], None]

    async def pending(self, phase: str = "the first dry run") -> list[str]:
        """The manifest's files that are not applied, read on a connection with no parameter."""
        with workdir(self.release.files) as folder:
            pending = await self.cli.pending(phase, folder, {})
        added = self.release.added
        if not {*pending} <= {*added}:
            raise ScannerError(f"{phase}: migrations outside the manifest are pending")
        if pending != added[len(added) - len(pending) :]:
            raise ScannerError(f"{phase}: what is applied is not a prefix of the manifest")
        return pending

    async def apply(self, pending: list[str], evidence: Evidence | None) -> None:
        for phase in plan(pending, self.presets):
            self.say(f"Applying {phase}")
            began = time.monotonic()
            try:
                await self._push(phase, pending, evidence)
                pending = pending[len(phase.files) :]
                if await self.pending(f"the dry run after {phase.name}") != pending:
                    raise PhaseFailed(f"{phase.name} did not apply exactly its own files")
            except PhaseFailed as error:
                raise PhaseFailed(f"{error}. {await self._what_is_left()}") from None
            except asyncio.CancelledError:
                sql = b"".join(self.release.files[file] for file in phase.files)
                try:
                    await self.cli.end_backends(
                        sql.decode(errors="replace"), time.monotonic() - began
                    )
                    left = await self._what_is_left()
                except ScannerError as error:
                    left = f"What was applied is unknown: {error}"
                raise PhaseFailed(f"{phase.name} was interrupted. {left}") from None

    async def _push(self, phase: Phase, pending: list[str], evidence: Evidence | None) -> None:
        later = pending[len(phase.files) :]
        history = {name: text for name, text in self.release.files.items() if name not in later}
        with workdir(history) as folder:
            if phase.parameters:
                name = f"the dry run before {phase.name}"
                if await self.cli.pending(name, folder, phase.parameters) != phase.files:
                    raise PhaseFailed(f"{name}: {phase.files[0]} is not the only file pending")
            with evidence.phase(phase.name, phase.files) if evidence else nullcontext():
                await self.cli.push(phase.name, folder, phase.parameters)

    async def _what_is_left(self) -> str:
        """A push that ended badly may still have committed, so only the ledger can say."""
        try:
            pending = await self.pending("reading the ledger again")
        except ScannerError as error:
            return f"What was applied is unknown: {error}"
        return f"Still pending: {', '.join(pending)}" if pending else "Nothing is pending"
