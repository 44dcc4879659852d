"""Applying a release in phases, so that a parameter reaches one file and no other."""

import asyncio
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass

from scanner.errors import ScannerError
from scanner.rollout import backends, route
from scanner.rollout.atomicity import why_not_atomic
from scanner.rollout.evidence import Evidence
from scanner.rollout.supabase import CliLost, PhaseFailed, Supabase, workdir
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


def cautions(release: Release, files: Sequence[str]) -> list[str]:
    return [
        f"{file} has {reason}, so a failure can leave it partly applied."
        for file in files
        if (reason := why_not_atomic(release.files[file]))
    ]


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
        phases = plan(pending, self.presets)
        # A route that cannot carry a later phase must not leave the release half done.
        for phase in phases[1:]:
            await self._prove(phase)
        for caution in cautions(self.release, pending):
            self.say(caution)
        for phase in phases:
            self.say(f"Applying {phase}")
            await self._apply(phase, pending, evidence)
            pending = pending[len(phase.files) :]

    async def _apply(self, phase: Phase, pending: list[str], evidence: Evidence | None) -> None:
        later = pending[len(phase.files) :]
        history = {name: text for name, text in self.release.files.items() if name not in later}
        began, pushing, pushed = time.monotonic(), False, False
        try:
            with workdir(history) as folder:
                await self._prove(phase)
                if phase.parameters:
                    name = f"the dry run before {phase.name}"
                    if await self.cli.pending(name, folder, phase.parameters) != phase.files:
                        raise PhaseFailed(f"{name}: {phase.files[0]} is not the only file pending")
                began, pushing = time.monotonic(), True
                with evidence.phase(phase.name, phase.files) if evidence else nullcontext():
                    await self.cli.push(phase.name, folder, phase.parameters)
                pushed = True
            if await self.pending(f"the dry run after {phase.name}") != later:
                raise PhaseFailed(f"{phase.name} did not apply exactly its own files")
        except (PhaseFailed, asyncio.CancelledError) as error:
            cause = (
                str(error) if isinstance(error, PhaseFailed) else f"{phase.name} was interrupted"
            )
            cut_short = phase.files if pushing and not pushed else []
            abandoned = cut_short and isinstance(error, CliLost | asyncio.CancelledError)
            left = await self._what_is_left(cut_short, began if abandoned else None)
            raise PhaseFailed(f"{cause}. {left}") from None

    async def _prove(self, phase: Phase) -> None:
        if not phase.parameters:
            return
        if lost := await route.lost_parameters(self.cli.target, phase.parameters):
            raise PhaseFailed(
                f"{phase.files[0]} needs {', '.join(lost)}, which does not reach the database by "
                f"this route, as when a pooler drops it: {route.advice(self.cli.target)}"
            )

    async def _what_is_left(self, cut_short: list[str], running_since: float | None) -> str:
        """A push that ended badly may still have committed, so only the ledger can say.

        `cut_short` are that push's files. With `running_since`, its backend may have outlived it.
        """
        try:
            if running_since is not None:
                sql = b"".join(self.release.files[file] for file in cut_short)
                text = sql.decode(errors="replace").replace("\0", "")
                await backends.settle(self.cli.target, text, running_since)
            pending = await self.pending("reading the ledger again")
        except ScannerError as error:
            return f"What was applied is unknown: {error}"
        if not pending:
            return "Nothing is pending"
        left, first = f"Still pending: {', '.join(pending)}", pending[0]
        if first in cut_short and (reason := why_not_atomic(self.release.files[first])):
            left += (
                f". {first} has {reason}, so it may be partly applied: "
                "check what it left, since a rerun starts it from the top"
            )
        return left
