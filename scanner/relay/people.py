"""A message to people, through Apprise. Nothing that Apprise says is ever repeated.

Its log lines and errors quote URLs, which hold tokens. So they are only searched for known signs.
"""

import asyncio
import json
import logging
import re
import threading
import warnings
from collections import Counter
from concurrent.futures import Future
from contextlib import suppress
from contextvars import ContextVar
from typing import Any, NamedTuple

from scanner.errors import ScannerError
from scanner.relay.sender import Refusal
from scanner.store.outbox import Job

_BETWEEN_URLS = re.compile(r"""[\s,;]+(?=["'<]?[a-z0-9]+://)""", re.IGNORECASE)
_AROUND_A_URL = "\ufeff \t\r\n,;\"'"
_HTTP_STATUS = re.compile(r"\berror[= ]([345]\d\d)\b")
_SIGNS = {
    "connection refused": "it refused the connection",
    "timed out": "it did not answer in time",
    "certificate": "its certificate is not trusted",
    "name or service not known|name resolution|nodename nor": "its host name is not known",
    r"authentication|\(535,": "it refused the login",
    "starttls|wrong.version.number": "it does not speak TLS",
    "connection error": "the connection failed",
}
_heard: ContextVar[list[str]] = ContextVar("heard")


class Message(NamedTuple):
    title: str
    body: str
    kind: str  # Apprise's: info, success, warning or failure

    def as_json(self) -> str:
        return json.dumps(self._asdict(), ensure_ascii=False)


class NoticeSender:
    """Sends to one URL."""

    concurrency, timeout = 1, 30.0

    def __init__(self, name: str, client: Any) -> None:
        self.name, self._client = name, client
        self._latest: Future[Refusal | None] | None = None

    async def send(self, job: Job) -> Refusal | None:
        return await self.tell(Message(**json.loads(job.payload)))

    async def tell(self, message: Message) -> Refusal | None:
        if self._latest and self._latest.running():
            return Refusal("it has still not answered the last attempt")
        outcome = self._latest = Future()
        outcome.set_running_or_notify_cancel()
        # Apprise blocks. An executor's thread would keep the process from ending meanwhile.
        threading.Thread(
            target=lambda: outcome.set_result(self._notify(message)), daemon=True
        ).start()
        try:
            return await asyncio.wait_for(asyncio.wrap_future(outcome), self.timeout)
        except TimeoutError:
            return Refusal("it did not answer in time", in_doubt=True)

    async def close(self) -> None:
        """Apprise keeps no connection open."""

    def _notify(self, message: Message) -> Refusal | None:
        heard: list[str] = []
        _heard.set(heard)
        try:
            if self._client.notify(
                message.body, message.title, notify_type=message.kind, body_format="text"
            ):
                return None
        except Exception as error:
            heard.append(str(error))
        return Refusal(_reason("\n".join(heard)))


def notice_senders(urls: str) -> list[NoticeSender]:
    """One for each URL, named after its service: `Slack`, and for a second one `Slack 2`."""
    try:
        import apprise
    except ImportError:
        raise ScannerError(
            "SCANNER_NOTIFY_URL needs Apprise: run pip install '.[notify]' in the scanner's folder"
        ) from None
    _silence_libraries()
    asset = apprise.AppriseAsset(async_mode=False)
    asset.app_id, asset.app_desc, asset.app_url = "Scanner", "Scanner", ""
    asset.image_url_mask = asset.image_url_logo = ""  # a message links to nothing
    senders, seen = [], Counter[str]()
    for number, url in enumerate(split_urls(urls), 1):
        try:
            service = apprise.Apprise.instantiate(url, asset=asset)
        except Exception:
            service = None
        if service is None:
            raise ScannerError(f"SCANNER_NOTIFY_URL: URL number {number} {_fault_of(url)}")
        if service.overflow_mode == apprise.OverflowMode.UPSTREAM:
            # A message that was refused for its length would hold up all those behind it.
            service.overflow_mode = apprise.OverflowMode.TRUNCATE
        seen[name := str(service.service_name)] += 1
        name = name if seen[name] == 1 else f"{name} {seen[name]}"
        senders.append(NoticeSender(name, apprise.Apprise(service, asset=asset)))
    return senders


def split_urls(text: str) -> list[str]:
    """They may be parted by spaces, commas, semicolons or lines, and quoted, or a JSON list."""
    text = text.strip(_AROUND_A_URL)
    if text.startswith("[") and text.endswith("]"):
        text = text[1:-1]
    urls = [url.strip(_AROUND_A_URL) for url in _BETWEEN_URLS.split(text)]
    urls = [url[1:].removesuffix(">") if url.startswith("<") else url for url in urls]
    return [url for url in dict.fromkeys(urls) if url]


def _fault_of(url: str) -> str:
    scheme, found, _ = url.lower().partition("://")
    if not found:
        return "does not start with a service, such as slack:// or mailtos://"
    if scheme in ("http", "https"):
        return "is no webhook that Apprise knows: to post JSON there, write jsons:// for https://"
    if scheme in ("smtp", "smtps"):
        return "is not how Apprise spells mail: write mailtos://, or mailto:// for no TLS"
    return (
        "is not one that Apprise can use: check the service's name and its tokens, "
        "and percent-encode any /, ?, # or @ in a password"
    )


def _reason(heard: str) -> str:
    if status := _HTTP_STATUS.search(heard):
        return f"it answered HTTP {status[1]}"
    known = (words for sign, words in _SIGNS.items() if re.search(sign, heard, re.IGNORECASE))
    return next(known, "it did not take the message")


class _Listener(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # A debug line may hold the message itself, whose words are no sign of anything.
        if record.levelno >= logging.WARNING or "Exception" in str(record.msg):
            with suppress(TypeError, ValueError):  # a line whose arguments do not fit it
                _heard.get([]).append(record.getMessage())


def _silence_libraries() -> None:
    for name in ("apprise", "urllib3", "requests", "requests_oauthlib", "oauthlib"):
        logger = logging.getLogger(name)
        logger.handlers, logger.propagate = [_Listener()], False
    logging.getLogger("apprise").setLevel(logging.DEBUG)  # where it says why a connection failed
    warnings.filterwarnings("ignore", module="urllib3")  # with verify=no, it names the host
