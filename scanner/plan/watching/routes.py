"""How a changed row leads to owners: what `watch = true` works out, and `install` stores."""

from pydantic import BaseModel, ConfigDict

# Stands for the column of a table whose rows lead to no known owner. No real column has this name.
ANY_CHANGE = ""


class Hop(BaseModel):
    """One join: the rows of `table` that have a value in `by` give the next values, in `to`."""

    model_config = ConfigDict(frozen=True)

    table: str  # quoted, with its schema
    by: str
    to: str


class Route(BaseModel):
    """The values of a changed row's column are owners, once each hop has been followed."""

    model_config = ConfigDict(frozen=True)

    column: str
    hops: tuple[Hop, ...] = ()


class WatchMap(BaseModel):
    routes: dict[str, list[Route]]  # by each table's full name
    unseen: list[str] = []  # what the check reads that no trigger can watch, and why
    why_swept: str | None = None  # if one reason makes every table bring a sweep forward
    objects: list[int] = []  # the OIDs of the tables, views and functions that it came from
    stamp: str = ""  # of those and of the source's definition

    @property
    def swept(self) -> list[str]:
        """The tables whose writes bring a sweep forward."""
        return [table for table, its in self.routes.items() if its[0].column == ANY_CHANGE]

    @property
    def hops(self) -> list[Hop]:
        every = (hop for its in self.routes.values() for route in its for hop in route.hops)
        return list(dict.fromkeys(every))
