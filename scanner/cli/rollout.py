"""`scanner rollout`."""

import asyncio
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option

from scanner.errors import ScannerError


def rollout(
    manifest: Annotated[Path, Option(help="The release's commits and migrations, as JSON.")],
    target_ref: Annotated[str | None, Option(help="The linked project's ref.")] = None,
    sandbox: Annotated[Path | None, Option(help="The folder of a local Supabase.")] = None,
    local_port: Annotated[
        int | None, Option(min=1, max=65535, help="Plain PostgreSQL on loopback.")
    ] = None,
    apply: Annotated[bool, Option("--apply", help="Without this, only print the plan.")] = False,
    presets: Annotated[Path | None, Option(help="Startup parameters for single files.")] = None,
    evidence: Annotated[Path | None, Option(help="A new file for the verdict.")] = None,
    checks: Annotated[Path | None, Option(help="Probes and checks for the evidence.")] = None,
) -> None:
    """Apply a release's migrations through the Supabase CLI, with guards and evidence."""
    from scanner.rollout.command import Options, roll_out  # the daemon never imports this

    options = Options(manifest, target_ref, sandbox, local_port, apply, presets, evidence, checks)
    try:
        asyncio.run(roll_out(options, partial(print, flush=True)))
    except asyncio.CancelledError:
        raise ScannerError("interrupted; run it again to see what is pending") from None
