"""Checking `watch`: that its columns can hold an owner, and that its triggers can see."""

from collections.abc import Sequence

from scanner.doctor.report import Report, Severity
from scanner.doctor.watch_maps import check_coverage, explain_map
from scanner.errors import ProfileError
from scanner.install import mapping, watches
from scanner.plan.binding import Binding
from scanner.profile.sources import Source


async def check_watch(report: Report, binding: Binding, source: Source) -> bool:
    """Whether nothing is wrong with what the source says to watch."""
    sound = False
    async with report.trying(f"{source.label}.watch") as trial:
        if source.works_out_its_map:
            sound = await explain_map(report, binding, source)
        else:
            await _check_columns(report, binding, source)
            await check_coverage(report, binding, source)
            sound = True
    return sound and trial.passed


async def check_watches(report: Report, binding: Binding, sound: Sequence[Source]) -> None:
    profile = binding.profile
    if profile.watched:
        await _check_temp_file_limit(report)
    if not report.installed:
        return
    async with report.trying("watch"):
        blind = await mapping.blind_spots(report.tx, binding)
        for source in sound:
            for problem in blind.get(source.name, []):
                report.add(Severity.WARNING, f"{source.label}.watch", f"it is blind: {problem}")
        for name in await watches.unwanted(report.tx, binding):
            message = f"{name} no longer has it, and its triggers remain: run `scanner install`"
            report.add(Severity.WARNING, "watch", message)
        for table, schema in (await watches.away_from_home(report.tx, binding)).items():
            report.add(
                Severity.WARNING,
                "watch",
                f"a dump that has {table} and leaves out the scanner schema will not load, "
                "since the function of its triggers is there",
                f"Grant CREATE on the schema {schema} to the role that runs `scanner install`, "
                "and run that again.",
            )


async def _check_temp_file_limit(report: Report) -> None:
    if limits := [limit for (limit,) in await report.tx.fetch(watches.SQL["temp_file_limits"])]:
        report.add(
            Severity.WARNING,
            "watch",
            f"temp_file_limit is set ({', '.join(limits)}), so a statement that changes more than "
            "that much of a watched table will fail",
            "PostgreSQL keeps a statement's old and new rows for the triggers, in temporary files.",
            "Make such changes in batches, raise the limit, or do not watch that table.",
        )


async def _check_columns(report: Report, binding: Binding, source: Source) -> None:
    try:
        async with report.tx.savepoint():
            owner = await binding.lookups.owned_by(report.tx, source)
    except ProfileError:
        owner = None  # the source's own check says why
    for name, columns in source.watch.items():
        try:
            table = await binding.lookups.table(report.tx, name)
            watched = [table.column(column) for column in columns]
        except ProfileError as error:
            raise ProfileError(f"it is blind: {error}") from None
        for column in watched:
            if owner and column.category not in (owner.category, "S"):
                raise ProfileError(
                    f"{table.name}.{column.quoted} is {column.type}, and cannot hold an owner: "
                    "name the column that does"
                )
