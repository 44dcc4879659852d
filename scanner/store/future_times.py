"""Stored times that lie further ahead than the scanner ever sets them, in any control table."""

from scanner.db.sql import Sql, queries
from scanner.profile.model import Profile
from scanner.store.page import Page

SQL = queries("future_times")
_TABLES = ("cursors", "retries", "catalog", "rechecks", "outbox", "rollovers")


def any_ahead(profile: Profile) -> Sql:
    tests = Sql.join(" or ", (SQL["any"].format(rows=SQL[table]) for table in _TABLES))
    return _for(profile, Sql.concat("select ", tests, " as due"))


async def reset(page: Page, size: int) -> int:
    """Bring up to `size` rows of each table back to the present, and count them."""
    count = 0
    for table in _TABLES:
        statement = SQL["reset"].format(
            table=table, assignments=SQL[f"reset_{table}"], rows=SQL[table]
        )
        count += len(await page.fetch(_for(page.binding.profile, statement), size=size))
    return count


def _for(profile: Profile, statement: Sql) -> Sql:
    settle = max((source.settle for source in profile.all_sources.values()), default=0)
    return statement.bind(sources=profile.source_names, settle=settle)
