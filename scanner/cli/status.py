"""`scanner status`."""

from typing import Annotated

import typer
from rich.console import Console
from rich.table import Table

from scanner.cli.command import HOLDS, command, installed
from scanner.cron.jobs import SIDE_BY_SIDE
from scanner.observe.reading import read_status
from scanner.observe.status import READ_ONLY, ProfileStatus, SourceStatus, Standing
from scanner.profile.schemas import state_name
from scanner.runner.holds import Holds
from scanner.settings import Settings
from scanner.store.pauses import RELAY_ADVICE
from scanner.wording import age, ascii_json, counted, not_compared_words, printable, some_of

_IDLE = 30  # seconds between a sweep's pages, from which that is worth saying


@command("replica_url", *HOLDS)
async def status(
    settings: Settings,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Show cursors, retries, backlog, holds and pauses."""
    async with installed(settings, working=False) as (db, bindings):
        holds = Holds.of(settings, db)
        snapshot = await read_status(db, bindings, holds, narrowed=bool(settings.schemas))
    if as_json:
        print(ascii_json(snapshot.model_dump_json(by_alias=True)))
        return
    console = Console(markup=False, highlight=False, emoji=False)
    for profile in snapshot.schemas if settings.schemas else snapshot.profiles:
        state = _paused(profile.pause_reason) if profile.paused else "active"
        if not profile.paused and any(hold.held for hold in profile.holds):
            state = "held"
        if profile.read_only:
            state = f"{state if profile.paused else 'stopped'} ({READ_ONLY})"
        name = state_name(profile.profile, profile.tenant)
        console.print(printable(f"{name}: {state}"), style="bold", soft_wrap=True)
        console.print(_sources(profile.sources))
        for line in _details(profile):
            console.print(printable(line), soft_wrap=True)
        console.print()
    for each in snapshot.unclaimed:
        for line in (f"unclaimed: {each.summary}", f"  {each.advice}"):
            console.print(printable(line), soft_wrap=True)


def _paused(reason: str | None) -> str:
    return f"paused ({reason})" if reason else "paused"


def _sources(sources: list[SourceStatus]) -> Table:
    table = Table(box=None, pad_edge=False)
    table.add_column("source", overflow="fold")
    for heading in ("standing", "state", "progress", "sweeps", "examined", "coverage age"):
        table.add_column(heading, justify="right")
    for source in sources:
        table.add_row(
            source.source,
            source.standing.value,
            source.state,
            f"{source.progress_ratio:.0%}",
            f"{source.sweep:,}",
            f"{source.examined:,}",
            age(source.coverage_age_seconds),
        )
    return table


def _details(profile: ProfileStatus) -> list[str]:
    lines = []
    if tenants := profile.tenants:
        counts = f"{tenants.count:,} ({tenants.paused:,} paused, {tenants.failing:,} failing)"
        lines += [f"tenants: {counts}", *(f"  {trouble}" for trouble in tenants.troubles)]
    lines += [f"held by {hold.hold}: {hold.reason}" for hold in profile.holds if hold.held]
    lines += [
        f"the hold {hold.hold} is broken: {hold.error}" for hold in profile.holds if hold.error
    ]
    lines += [f"the cron job {job} {SIDE_BY_SIDE}" for job in profile.active_cron_jobs]
    for source in profile.sources:
        if source.standing is not Standing.RIGHT:
            lines.append(f"{source.source} is {source.standing}: {source.standing_reason}")
        if source.watermark_id is not None:
            lines.append(_sweep(source, profile.paused))
        if source.taking_turns:
            lines.append(
                f"{source.source}: two definitions are taking turns, as in a rolling deploy"
            )
        if source.paused:
            lines.append(f"{source.source} is {_paused(source.pause_reason)}")
        if source.last_error:
            lines.append(f"{source.source} failed: {source.last_error}")
        if count := source.reported_count:
            some = some_of(source.reported, count)
            lines.append(f"{source.source} reports drift for {counted(count, 'owner')}: {some}")
        lines += _healing(source)
        if source.skipped_count:
            lines.append(f"{source.source} skipped {source.skipped_count:,} rows")
            lines += [f"  {row.row_key}: {row.last_error}" for row in source.skipped]
        left_out = not_compared_words(source.not_compared)
        if source.not_compared and left_out != source.standing_reason:
            lines.append(f"{source.source} has {left_out}")

    retries = profile.retries
    lines.append(f"retries: {retries.count:,} ({retries.due:,} due, {retries.slow:,} slow)")
    for retry in retries.oldest:
        why = f"{retry.source or retry.reason}, attempt {retry.attempts}"
        lines.append(f"  {retry.owner} ({why}): {retry.last_error}")
    if (rechecks := profile.rechecks).due or rechecks.settling:
        lines.append(f"rechecks: {rechecks.due:,} due, {rechecks.settling:,} settling")
    lines.append(f"stuck owners: {profile.stuck.count:,}")
    lines += [f"  {s.owner} ({s.source}, {s.sweeps} sweeps)" for s in profile.stuck.some]
    if profile.pruned:
        lines.append(f"pruned: {profile.pruned:,} rows")
    lines.append(f"catalog: {profile.catalog.pending_scopes:,} scopes pending")
    if profile.catalog.last_error:
        lines.append(f"  failed: {profile.catalog.last_error}")
    if (outbox := profile.outbox).jobs:
        lines.append(
            f"outbox: {counted(outbox.jobs, 'job')}, {outbox.failing:,} failing; "
            f"the oldest row has waited {age(profile.outbox_oldest_age_seconds)}"
        )
        lines += [f"  {j.owner} (attempt {j.attempts}): {j.last_error}" for j in outbox.some]
    if outbox.stopped:
        lines.append(f"the relay has stopped, since {outbox.stopped}. {RELAY_ADVICE}")
    for each in profile.notices:
        line = f"notices: {each.waiting:,} not sent to {each.service}"
        line += f", the oldest for {age(each.oldest_age_seconds)}"
        lines.append(f"{line}: {each.last_error}" if each.last_error else line)
    if rollover := profile.rollover:
        line = f"rollover: {rollover.due:,} due"
        if rollover.due:
            line += f", the oldest for {age(rollover.oldest_due_age_seconds)}"
        if rollover.last_success_at:
            line += f"; latest success {rollover.last_success_at:%Y-%m-%d %H:%M:%S %Z}"
        lines.append(line)
    return lines + [f"cannot be read: {problem}" for problem in profile.problems]


def _sweep(source: SourceStatus, paused: bool) -> str:
    done, expected = source.sweep_examined, source.sweep_expected
    rows = f"{done:,} of about {expected:,} rows" if done < expected else counted(done, "row")
    line = f"{source.source} has a sweep under way: {rows}"
    if source.sweep_seconds_left is not None and not paused:
        line += f", about {age(source.sweep_seconds_left)} left"
    if (idle := source.sweep_idle_seconds or 0) >= _IDLE:
        line += f"; no page for {age(idle)}"
    return line


def _healing(source: SourceStatus) -> list[str]:
    name, lines = source.source, []
    if source.healed or source.unhealed or source.verifying:
        lines.append(
            f"{name} in the last day: {source.healed:,} healed, {source.unhealed:,} unhealed; "
            f"{source.verifying:,} being verified"
        )
    if source.settle_seconds:
        lines.append(f"{name} settles for {source.settle_seconds:g}s: {source.settle_reason}")
    if source.bounces:
        line = (
            f"{name}: {counted(source.bounces, 'write')} bounced, as the application was only late"
        )
        lines.append(f"{line}: {source.bounce_advice}" if source.bounce_advice else line)
    if source.undone:
        lines.append(f"{name}: {counted(source.undone, 'write')} of the last day undone")
    if source.unhealed_owners:
        lines.append(f"  unhealed: {', '.join(source.unhealed_owners)}")
    if watch := source.watch:
        line = f"{name} is watched: {counted(watch.findings, 'finding')} in the last day"
        if watch.oldest_age_seconds >= 1:
            line += f"; the oldest change has waited {age(watch.oldest_age_seconds)}"
        if watch.sweep_owed:
            line += "; a sweep is owed"
        lines.append(line)
        lines += [f"  blind: {problem}" for problem in watch.blind]
    for cause in source.causes[:1]:
        if cause.enough_evidence:
            share = f"{cause.drifted:,} of {cause.changes:,} changes"
            lines.append(f"  likeliest cause ({share}): {cause.statement}")
        else:
            lines.append("  too little evidence to name a cause; `scanner causes` lists suspects")
    return lines
