"""The sender that a profile names."""

from scanner.errors import ProfileError, ScannerError
from scanner.profile.model import Profile
from scanner.relay.sender import Sender


def sender_for(profile: Profile) -> Sender | None:
    """None if the scanner relays nothing for it. It opens no connection until a job is sent."""
    if not (repair := profile.repair) or not repair.relayed:
        return None
    try:
        if repair.queue == "webhook":
            from scanner.relay.webhook import WebhookSender  # only those who send load aiohttp

            return WebhookSender(repair)
        if repair.queue == "sidekiq":
            from scanner.relay.sidekiq import SidekiqSender

            return SidekiqSender(repair)
        from scanner.relay.brokers import CelerySender, RqSender

        return CelerySender(repair) if repair.queue == "celery" else RqSender(repair)
    except ScannerError as error:
        raise ProfileError(f"{profile.path}: repair: {error}") from None
