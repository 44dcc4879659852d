"""Values as people read them."""


def age(seconds: float | None) -> str:
    if seconds is None:
        return "never"
    for unit, length in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f}{unit}"
    return f"{seconds:.0f}s"


def printable(text: str) -> str:
    """Text from the database, with no power over the terminal or the line it is on."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
