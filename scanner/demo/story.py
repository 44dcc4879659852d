"""The demo's plot: break the application in every way, and watch the daemon put it right."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from scanner.demo.albums import mend_albums
from scanner.demo.application import FOUR_YEARS, Application
from scanner.demo.culprit import catch_culprit
from scanner.demo.recompute import wrong_users
from scanner.demo.stage import DemoFailed, Scene, Stage

_USERS, _SESSIONS = 300, 12
_PER_KIND = 3
_DUE = 40

Say = Callable[[str], None]


async def play(stage: Stage, say: Say, keep: bool) -> None:
    await mend_albums(stage, say)
    await _mend_statistics(stage, say)
    gallery_port = await catch_culprit(stage, say)
    if keep:
        with suppress(asyncio.CancelledError):
            await _linger(stage, say, gallery_port)


async def _mend_statistics(stage: Stage, say: Say) -> None:
    say("Next, a training log with hand-written checks, whose own worker does the repairs.")
    app = await stage.connect()
    await app.create()
    users = await app.generate("demo", _USERS, _SESSIONS)
    users[:0] = await app.generate("veteran", 1, FOUR_YEARS)
    await app.connection.execute("analyze")
    await stage.command("install")
    say(f"Made {len(users)} users, one with four years of history, and ran `scanner install`.")

    kinds = await app.kinds_of_damage()
    for who, kind in zip(users, kinds * _PER_KIND, strict=False):
        await app.ask("inflict", kind=kind, who=who)
    say(f"Inflicted {len(kinds)} kinds of damage: {len(await wrong_users(app))} users are wrong.")

    writer = await stage.connect()
    async with writer.connection.transaction():
        await writer.ask("hold_write_lock", who=users[1])
        await stage.start()
        say("Started `scanner run` and the application's worker. One damaged user is busy saving.")
        scene = await stage.until(lambda now: _swept(now) and now.status.retries.count > 0)
        rows = sum(source.examined for source in scene.status.sources)
        say(f"Examined {rows:,} rows. The busy user was not waited for, and has a retry.")
    await stage.until(_settled)
    say("The save ended, and the retry went through.")
    await _verify(app, say)

    await app.ask("fall_due", users=users[-_DUE:])
    say(f"A new day began for {_DUE} users.")
    scene = await stage.until(_settled)
    say(f"The worker published {scene.jobs['rollover'].done} new snapshots.")

    await app.ask("change_catalog")
    say("A shared exercise's load factor changed, and with it the volume of all who do it.")
    scene = await stage.until(_settled)
    say(f"The change reached {scene.jobs['catalog'].done} users.")
    await _verify(app, say)


async def _linger(stage: Stage, say: Say, gallery_port: int) -> None:
    say(f"\nStill running; Ctrl-C ends it. The daemon is process {stage.daemon.pid}.")
    say(f"Status page and /metrics: http://127.0.0.1:{stage.port}")
    say(f"The gallery has its own daemon: http://127.0.0.1:{gallery_port}")
    settings = stage.server.write("demo.env", f"export SCANNER_DATABASE_URL={stage.server.url()}\n")
    say(f"To use other commands on this database: . {settings}")
    await stage.until(lambda _: False, patience=None)


def _swept(scene: Scene) -> bool:
    return all(source.sweep for source in scene.status.sources)


def _settled(scene: Scene) -> bool:
    status = scene.status
    due = status.rollover.due if status.rollover else 1
    return scene.queue_empty and not (status.retries.count or status.catalog.pending_scopes or due)


async def _verify(app: Application, say: Say) -> None:
    if wrong := await wrong_users(app):
        raise DemoFailed(f"{len(wrong)} users' statistics differ from the recomputation")
    say("Every user's statistics equal an independent recomputation.")
