"""Doing what a message advises."""

import re

_STATEMENT = re.compile(r"\b(?:CREATE|ALTER|GRANT|SET|ANALYZE) [^;]*;")


async def follow(connection, text):
    """Run each statement in the text, and return them."""
    statements = _STATEMENT.findall(text)
    for statement in statements:
        await connection.execute(statement)
    return statements
