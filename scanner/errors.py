"""Failures that the user can act on. Each is shown as a short message with its exit code."""


class ScannerError(Exception):
    """Bad usage, settings or profile, or a missing install."""

    exit_code = 2


class ProfileError(ScannerError):
    """A profile is malformed, or does not fit the database."""

    def __init__(self, message: str, *, refusal: Exception | None = None) -> None:
        super().__init__(message)
        self.refusal = refusal  # PostgreSQL's error, if the cause is a missing privilege


class SchemaError(ScannerError):
    """The control schema is missing, closed to this role, or of another release."""


class NotInstalled(SchemaError):
    """The control schema is missing."""


class DatabaseUnreachable(ScannerError):
    """No connection could be made, or it was lost."""

    exit_code = 3
