"""A job as a POST, signed as the Standard Webhooks specification says."""

import os
import ssl
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

import aiohttp
from standardwebhooks import Webhook
from yarl import URL

from scanner.errors import ScannerError
from scanner.profile.repair import Repair, web_address
from scanner.relay.sender import Refusal
from scanner.relay.signing import signing_keys
from scanner.settings import secret
from scanner.store.outbox import Job

_LONGEST_WAIT = 3600  # of a Retry-After
_MOST_READ = 65_536  # bytes of a reply, beyond which its connection is closed and not reused
_UNAVAILABLE = (429, 502, 503, 504)


class WebhookSender:
    def __init__(self, repair: Repair) -> None:
        assert repair.secret_env is not None
        self.concurrency, self.timeout = repair.concurrency or 8, repair.timeout or 10.0
        try:
            self._url = URL(web_address(repair.url or secret(str(repair.url_env))))
        except ValueError:
            name = repair.url_env or "repair.url"
            raise ScannerError(f"{name} must be an http:// or https:// URL") from None
        self._signers = [Webhook(key) for key in signing_keys(repair.secret_env)]
        self._session: aiohttp.ClientSession | None = None

    async def send(self, job: Job) -> Refusal | None:
        self._session = self._session or aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(total=self.timeout, ceil_threshold=self.timeout + 1),
            auto_decompress=False,
        )
        now, message_id = datetime.now(UTC), f"msg_{job.message_id}"
        signatures = [signer.sign(message_id, now, job.payload) for signer in self._signers]
        headers = {
            "content-type": "application/json",
            "webhook-id": message_id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": " ".join(signatures),
        }
        try:
            async with self._session.post(
                self._url, data=job.payload.encode(), headers=headers, allow_redirects=False
            ) as reply:
                if not reply.content.is_eof() and (reply.content_length or _MOST_READ) < _MOST_READ:
                    with suppress(aiohttp.ClientError, TimeoutError):
                        await reply.read()
                return _refusal(reply)
        except aiohttp.ClientConnectorError as error:
            cause = getattr(error, "certificate_error", None) or error.os_error
            return Refusal(f"cannot connect to the webhook: {_reason(cause)}")
        except TimeoutError:
            return Refusal(f"the webhook gave no answer in {self.timeout:g}s", in_doubt=True)
        except (aiohttp.ClientError, OSError, ValueError) as error:  # their texts may hold the URL
            return Refusal(f"the webhook's answer broke off: {type(error).__name__}", in_doubt=True)

    async def close(self) -> None:
        if self._session:
            await self._session.close()


def _refusal(reply: aiohttp.ClientResponse) -> Refusal | None:
    if 200 <= reply.status < 300:
        return None
    error = f"the webhook answered {reply.status}"
    if reply.status == 410:
        return Refusal(f"{error} Gone", gone=True)
    if 300 <= reply.status < 400:
        error += ", a redirect, which is not followed"
    # A gateway that gives up may have passed the job on.
    in_doubt, wait = reply.status in (502, 504), _seconds(reply.headers.get("Retry-After", ""))
    return Refusal(error, reply.status in _UNAVAILABLE, in_doubt, wait)


def _seconds(retry_after: str) -> float | None:
    with suppress(ValueError, OverflowError):
        if retry_after.strip().isdigit():
            return min(int(retry_after), _LONGEST_WAIT)
        moment = parsedate_to_datetime(retry_after)
        ahead = moment.replace(tzinfo=moment.tzinfo or UTC) - datetime.now(UTC)
        return min(max(ahead.total_seconds(), 0), _LONGEST_WAIT)
    return None


def _reason(error: Exception) -> str:
    if isinstance(error, ssl.SSLError):
        return f"TLS failed ({getattr(error, 'verify_message', None) or error.reason})"
    number = getattr(error, "errno", None) or 0
    return os.strerror(number) if number > 0 else getattr(error, "strerror", None) or "no route"
