"""The commands, and the one place where a failure becomes a message and an exit code."""

import sys
from importlib.metadata import version
from typing import Annotated

import asyncpg
import typer

from scanner.cli import (
    apply,
    audit,
    causes,
    demo,
    discover,
    doctor,
    forget,
    handback,
    history,
    init,
    install,
    notify,
    once,
    pause,
    plan,
    rehearse,
    report,
    request,
    resume,
    retries,
    rollout,
    sql,
    status,
    sweep,
    takeover,
    undo,
    uninstall,
)
from scanner.cli.command import print_failures
from scanner.cli.run import run as run_daemon
from scanner.db.failures import refusal
from scanner.errors import ScannerError

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode="markdown")
for _command in (
    demo.demo,
    report.report,
    discover.discover,
    init.init,
    doctor.doctor,
    audit.audit,
    sql.sql,
    rehearse.rehearse,
    install.install,
    run_daemon,
    sweep.sweep,
    plan.plan,
    apply.apply,
    request.request,
    status.status,
    history.history,
    undo.undo,
    causes.causes,
    notify.notify,
    pause.pause,
    resume.resume,
    retries.retries,
    forget.forget,
    uninstall.uninstall,
    takeover.takeover,
    handback.handback,
    rollout.rollout,
):
    app.command()(_command)
app.add_typer(once.app, name="once")


def _show_version(wanted: bool) -> None:
    if wanted:
        print(version("pg-maintenance-scanner"))
        raise typer.Exit


@app.callback()
def _scanner(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Keeps derived data in PostgreSQL right: finds drift, and mends it or has it mended."""


def run() -> int:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        return int(app(prog_name="scanner", standalone_mode=False) or 0)
    except ScannerError as error:
        return print_failures(error)
    except asyncpg.PostgresError as error:
        return print_failures(refusal(error))
    except typer.TyperException as error:
        return print_failures(ScannerError(f"{error.format_message()}\nSee `scanner --help`."))
    except (KeyboardInterrupt, typer.Abort):
        return 130
