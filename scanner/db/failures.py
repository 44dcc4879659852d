"""What a database error means for the page that met it."""

import asyncpg

from scanner.errors import DatabaseUnreachable, ProfileError, ScannerError

_LONGEST_MESSAGE = 1000


class ConnectionLost(DatabaseUnreachable):
    """The connection ended in mid-transaction. During COMMIT, the outcome is unknown."""


class Cancelled(ScannerError):
    """Someone cancelled our statement. The page rolls back whole and records nothing."""

    exit_code = 1


class TooSlow(ScannerError):
    """A statement ran into the statement timeout, or the page ran out of time."""

    exit_code = 1


# Errors after which the transaction can go on, from a savepoint.
RECOVERABLE = (asyncpg.PostgresError, TooSlow)
# Errors that a page records against its source or scope, which then backs off.
RECORDED = (*RECOVERABLE, ProfileError)
DATA_ERROR = "22"  # the SQLSTATE class of text that is no value of its type
# Cardinality, data, constraint, function, size limit, RAISE; and corrupt data.
_ROW_CLASSES = ("21", "22", "23", "2F", "38", "39", "54", "P0")
_CORRUPT = "XX001"


def state_class(error: BaseException) -> str:
    """The first two characters of the SQLSTATE, if there is one."""
    return (getattr(error, "sqlstate", None) or "")[:2]


def is_fault_of_a_row(error: BaseException) -> bool:
    """Whether a check may have raised it because of what one row holds."""
    return state_class(error) in _ROW_CLASSES or getattr(error, "sqlstate", None) == _CORRUPT


def describe(error: BaseException) -> str:
    """A bounded message. PostgreSQL's DETAIL is left out, because it quotes whole rows."""
    if isinstance(error, asyncpg.PostgresError):
        message, suffix = str(error.args[0]), f" (SQLSTATE {error.sqlstate})"
    else:
        message, suffix = str(error) or type(error).__name__, ""
    if len(message) > _LONGEST_MESSAGE:
        message = message[:_LONGEST_MESSAGE] + "..."
    return message + suffix


def refusal(error: asyncpg.PostgresError) -> ScannerError:
    """An error that ends a command. One of syntax or privilege is the user's to mend."""
    failure = ScannerError(f"the database refused: {describe(error)}")
    failure.exit_code = 2 if state_class(error) == "42" else 1
    return failure
