"""`scanner init`.

It imports `scanner.discover` only when run, so that the other commands start without it.
"""

from typing import Annotated

import typer

from scanner.cli.command import paced, print_source
from scanner.cli.discovered import Output, print_claims, require_new, save
from scanner.cli.progress import progress_bars
from scanner.runner.runner import Runner
from scanner.settings import Settings


@paced(tenants=False)
async def init(
    settings: Settings,
    table: Annotated[str, typer.Argument(help="As in SQL, with its schema if needed.")],
    output: Output = None,
) -> None:
    """Write a profile for a table: of what discovery finds in it, or else one to fill in."""
    from scanner.discover import account, entries, search, starter

    require_new(output)
    async with settings.database() as db:
        async with db.transaction(read_only=True) as tx:
            named = await starter.named_table(tx, table)
            text = await starter.starter_profile(tx, named)
        found = account.Discovery()
        if named.kind != "m":
            with progress_bars(logged=True) as show:
                found = await search.discover(
                    Runner.to_the_end(settings, db), [], [named.name], show
                )
            print_claims(found)
    if found.has_sure_values:
        text = entries.profile_text(found, named.alias)
    if output is None:
        print_source(text)
    else:
        first = "Read" if found.has_sure_values else "Write"
        print(save(output, text, f"{first} its formulas, then run: scanner doctor"))
