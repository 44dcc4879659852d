"""The part of start-up that is the same for every command. Only the fork server imports this."""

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

# Typer would otherwise build every command's parser in each process.
typer.main.get_command = functools.cache(typer.main.get_command)
typer.main.get_command(app)
# A collection in a child would touch each of these objects, and so copy its page.
gc.freeze()
