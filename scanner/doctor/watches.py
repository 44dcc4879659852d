"""Checking `watch`: that its columns can hold an owner, and that its triggers can see."""

from scanner.doctor.report import Report, Severity
from scanner.errors import ProfileError
from scanner.plan import watches
from scanner.plan.binding import Binding
from scanner.profile.sources import Source


async def check_watches(report: Report, binding: Binding) -> None:
    profile, sound = binding.profile, []
    for source in profile.watched:
        async with report.trying(f"{source.label}.watch") as trial:
            await _check_columns(report, binding, source)
        sound += [source] * trial.passed
    if not report.installed:
        return
    async with report.trying("watch"):
        blind = await watches.blind_spots(report.tx, binding)
        for source in sound:
            for problem in blind.get(source.name, []):
                report.add(Severity.WARNING, f"{source.label}.watch", f"it is blind: {problem}")
        for name in await watches.unwanted(report.tx, binding):
            message = f"{name} no longer has it, and its triggers remain: run `scanner install`"
            report.add(Severity.WARNING, "watch", message)


async def _check_columns(report: Report, binding: Binding, source: Source) -> None:
    try:
        async with report.tx.savepoint():
            owner = await binding.owned_by(report.tx, source)
    except ProfileError:
        owner = None  # the source's own check says why
    for name, columns in source.watch.items():
        try:
            table = await binding.table(report.tx, name)
            watched = [table.column(column) for column in columns]
        except ProfileError as error:
            raise ProfileError(f"it is blind: {error}") from None
        for column in watched:
            if column.is_array or (owner and column.category not in (owner.category, "S")):
                raise ProfileError(
                    f"{table.name}.{column.quoted} is {column.type}, and cannot hold an owner: "
                    "name the column that does"
                )
