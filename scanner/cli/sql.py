"""`scanner sql`."""

from scanner.check.plain import plain_select
from scanner.cli.command import (
    Sources,
    command,
    connected,
    print_source,
)
from scanner.runner.source_option import choose_sources
from scanner.settings import Settings


@command()
async def sql(settings: Settings, source: Sources = None) -> None:
    """Print one SELECT that returns a row for each finding, for your own tests to run."""
    async with connected(settings) as (db, bindings), db.transaction(read_only=True) as tx:
        print_source(await plain_select(tx, choose_sources(bindings, source or [])))
