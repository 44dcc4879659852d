"""How far one process has got with enrolling and dropping a profile's owners."""

from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True)
class WalkPosition:
    walk: str  # the table and key that the cursor belongs to
    dropping: bool = False  # in the second half of a pass, which reads scanner.rollovers
    cursor_id: str | None = None
    pages: int = 0  # of this pass
    whole: bool = True  # whether this process began the pass
    rest: tuple[datetime, datetime] | None = None

    @property
    def at_start(self) -> bool:
        return not self.dropping and self.cursor_id is None
