"""Which files the CLI does not apply in one transaction with their row in the ledger."""

import re
from collections.abc import Iterator

from scanner.db.lexer import words_of

_NO_TRANSACTION = "-- pg-delta: transaction=false"
# Each is matched at the start of a statement's tokens, which are joined by spaces.
_BREAKS = {
    "CREATE INDEX CONCURRENTLY": r"create (unique )?index concurrently",
    "DROP INDEX CONCURRENTLY": r"drop index concurrently",
    "REINDEX CONCURRENTLY": r"reindex .*concurrently",
    "VACUUM": r"vacuum",
    "CLUSTER": r"cluster",
    "ALTER SYSTEM": r"alter system",
    "its own BEGIN, COMMIT or ROLLBACK": (
        r"begin|(start|prepare) transaction|commit|end|abort|rollback(?!( work| transaction)? to\b)"
    ),
}


def why_not_atomic(content: bytes) -> str | None:
    """What in the file lets a failure leave it partly applied, if anything does."""
    text = content.decode("utf-8-sig", errors="replace")
    if text.partition("\n")[0].removesuffix("\r") == _NO_TRANSACTION:
        return "transaction=false"
    for statement in _statements(text):
        for reason, pattern in _BREAKS.items():
            if re.match(rf"(?:{pattern})\b", statement):
                return reason
    return None


def _statements(text: str) -> Iterator[str]:
    words: list[str] = []
    in_body = False  # of a function written as BEGIN ATOMIC ... END
    for word in words_of(text):
        if word == ";" and not in_body:
            yield " ".join(words)
            words = []
            continue
        if word == "atomic" and words[-1:] == ["begin"]:
            in_body = True
        elif word == "end" and words[-1:] in ([";"], ["atomic"]):
            in_body = False
        words.append(word)
    yield " ".join(words)
