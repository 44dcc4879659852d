"""What the fork server does before it forks any command. Nothing else imports this."""

import functools
import gc

import jinja2  # noqa: F401
import rich.console
import rich.progress
import rich.table  # noqa: F401
import typer.main

import scanner.daemon.service
import scanner.discover.entries
import scanner.discover.search
import scanner.discover.starter
import scanner.rollout.command  # noqa: F401
from scanner.cli.app import app
from scanner.daemon import monitor, tenancy

# A daemon spaces its readings by how long they take. On a busy machine, a test would wait half a
# minute for a gauge or a new tenant.
monitor._SNAPSHOT_SHARE *= 10
tenancy._SHARE *= 20
# Typer would otherwise build every command's parser in each process.
typer.main.get_command = functools.cache(typer.main.get_command)
typer.main.get_command(app)
# A collection in a child would touch each of these objects, and so copy its page.
gc.freeze()
