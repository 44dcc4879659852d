"""A database without its foreign keys. Each becomes a reference that is known to be real."""

import asyncpg

from benchmarks.applications.truth import Reference

_FOREIGN_KEYS = """
    select format('alter table %s drop constraint %I', conrelid::regclass, conname),
        (pg_identify_object('pg_class'::regclass, conrelid, 0)).identity,
        array(select attname::text from pg_attribute where attrelid = conrelid
            and attnum = any(conkey) order by array_position(conkey, attnum)),
        (pg_identify_object('pg_class'::regclass, confrelid, 0)).identity,
        array(select attname::text from pg_attribute where attrelid = confrelid
            and attnum = any(confkey) order by array_position(confkey, attnum))
    from pg_constraint where contype = 'f' and conparentid = 0 order by 2, conname
"""


async def drop_foreign_keys(db: asyncpg.Connection) -> list[Reference]:
    """Gives those by which some row refers to something. Their indexes stay."""
    references = []
    for drop, *ends in await db.fetch(_FOREIGN_KEYS):
        await db.execute(drop)
        rows, _ = await (reference := Reference(*ends)).counts(db)
        if rows:
            references.append(reference)
    return references
