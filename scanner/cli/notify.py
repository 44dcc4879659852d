"""`scanner notify`."""

import asyncio
from typing import Annotated

import typer

from scanner.cli.command import command, installed
from scanner.errors import ScannerError
from scanner.relay.people import Message, notice_senders
from scanner.settings import Settings
from scanner.store import notices
from scanner.wording import counted, printable

_TEST = Message(
    "A test from the scanner",
    "A notice will arrive here when a source becomes wrong, starts failing or is right again.",
    "info",
)


@command(tenants=False)
async def notify(
    settings: Settings,
    test: Annotated[bool, typer.Option("--test", help="Send a message to each URL.")] = False,
    drop: Annotated[
        str | None,
        typer.Option(metavar="SERVICE", help="Give up the notices that wait for this service."),
    ] = None,
) -> int:
    """Try the URLs in SCANNER_NOTIFY_URL, which the daemon sends its notices to."""
    if test == bool(drop):
        raise ScannerError("give either --test or --drop SERVICE")
    return await _drop(settings, drop) if drop else await _test(settings)


async def _test(settings: Settings) -> int:
    urls = settings.notify_url.get_secret_value() if settings.notify_url else ""
    if not (senders := notice_senders(urls) if urls.strip() else []):
        raise ScannerError("SCANNER_NOTIFY_URL is not set: give it one or more Apprise URLs")
    refusals = await asyncio.gather(*(sender.tell(_TEST) for sender in senders))
    for sender, refusal in zip(senders, refusals, strict=True):
        print(f"{sender.name}: not sent: {refusal.error}" if refusal else f"{sender.name}: sent")
    return int(any(refusals))


async def _drop(settings: Settings, service: str) -> int:
    async with installed(settings, working=False) as (db, bindings), db.transaction() as tx:
        dropped = await notices.drop(tx, [binding.name for binding in bindings], service)
    if not dropped:
        raise ScannerError(f"no notice waits for {service!r}: `scanner status` names the services")
    print(f"Dropped {counted(dropped, 'notice')} for {printable(service)}.")
    return 0
