"""From the command's options to a plan or a finished rollout."""

import asyncio
import signal
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from scanner.errors import ScannerError
from scanner.rollout import targets
from scanner.rollout.checks import load_checks
from scanner.rollout.evidence import Evidence
from scanner.rollout.manifest import load_release
from scanner.rollout.phases import Rollout, cautions, plan
from scanner.rollout.presets import load_presets
from scanner.rollout.supabase import PhaseFailed, Supabase
from scanner.rollout.values import Target


@dataclass(frozen=True)
class Options:
    manifest: Path
    target_ref: str | None
    sandbox: Path | None
    local_port: int | None
    apply: bool
    presets: Path | None
    evidence: Path | None
    checks: Path | None

    def __post_init__(self) -> None:
        if [self.target_ref, self.sandbox, self.local_port].count(None) != 2:
            raise ScannerError("give exactly one of --target-ref, --sandbox and --local-port")
        if self.evidence and not self.apply:
            raise ScannerError("--evidence watches an apply: add --apply")
        if self.checks and not self.evidence:
            raise ScannerError("--checks are recorded in the evidence: add --evidence FILE")
        if self.checks and self.target_ref is not None:
            raise ScannerError("--checks run only on --sandbox and --local-port targets")

    def target(self, root: Path) -> Target:
        if self.sandbox:
            return targets.sandbox_target(self.sandbox)
        if self.local_port:
            return targets.local_target(self.local_port)
        return targets.linked_target(root, targets.check_ref(self.target_ref or ""))


async def roll_out(options: Options, say: Callable[[str], None]) -> None:
    if options.target_ref is not None:
        targets.check_ref(options.target_ref)
    release = load_release(options.manifest, Path.cwd())
    presets = load_presets(options.presets, release)
    if not options.apply:
        say(f"The plan for {release.head}, if none of it is applied yet. Add --apply to run it.")
        for phase in plan(release.added, presets):
            say(str(phase))
        for caution in cautions(release, release.added):
            say(caution)
        return

    checks = load_checks(options.checks) if options.checks else None
    target = options.target(release.root)
    _cancel_on_signals()
    cli = Supabase(release.root, target)
    version = await cli.version()
    rollout = Rollout(release, presets, cli, say)
    pending = await rollout.pending()
    evidence = (
        Evidence(options.evidence, target, release.head, checks) if options.evidence else None
    )
    async with evidence or nullcontext():
        if evidence:
            phases = [vars(phase) for phase in plan(pending, presets)]
            evidence.note(cli_version=version, plan=phases)
        await rollout.apply(pending, evidence)
    say(f"Applied {len(pending)} of {len(release.added)} files. Nothing is pending.")
    if evidence and evidence.failures:
        raise PhaseFailed("\n  ".join(["the verdict is failed:", *evidence.failures]))
    if evidence:
        say("The verdict is passed.")


def _cancel_on_signals() -> None:
    task, loop = asyncio.current_task(), asyncio.get_running_loop()
    assert task is not None
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        loop.add_signal_handler(number, task.cancel)
