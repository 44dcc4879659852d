"""Celery's settings from `[repair.options]`, and a connection that verifies its broker."""

import inspect
import ssl
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from scanner.relay.client_options import SOCKET_TIMEOUT, BadOption, refuse_unknown
from scanner.relay.redis_client import TIMEOUTS, for_sentinels, verified, verify_mode

# The profile has keys of its own for what these say.
_SAID_ELSEWHERE = {
    "broker_url": "broker_env",
    "broker_read_url": "broker_env",
    "broker_write_url": "broker_env",
    "task_routes": "queue_name",
}
_AMQP_TLS = ("ca_certs", "cert_reqs", "certfile", "keyfile", "ciphers", "server_hostname")
_MORE_AMQP_TLS = ("ssl_version", "tls_minimum_version", "tls_maximum_version")


def celery_settings(options: Mapping[str, Any]) -> dict[str, Any]:
    """Django's settings have `CELERY_` in front of the same names."""
    from celery.app.defaults import DEFAULTS

    settings = {key.removeprefix("celery_"): value for key, value in options.items()}
    refuse_unknown(settings, DEFAULTS, "Celery")
    for key, value in settings.items():
        if key in _SAID_ELSEWHERE:
            raise BadOption(f"{key} is not used: set {_SAID_ELSEWHERE[key]} in [repair]")
        if key in ("broker_transport_options", "task_queues") and not isinstance(value, dict):
            raise BadOption(f"{key} must be a table")
    return {"broker_connection_timeout": SOCKET_TIMEOUT} | settings


def celery_connection(app: Any, url: str) -> Any:
    """To one broker, or one set of sentinels. Nothing goes over the network yet."""
    options = {
        **TIMEOUTS,
        "read_timeout": SOCKET_TIMEOUT,
        "write_timeout": SOCKET_TIMEOUT,
        **app.conf.broker_transport_options,
        "max_retries": 0,  # the outbox does the retrying
        "confirm_publish": True,
    }
    if url.startswith("sentinel://"):
        if not options.get("master_name"):
            raise BadOption("broker_transport_options needs a master_name with a sentinel:// URL")
        options["sentinel_kwargs"] = for_sentinels(options)
    # Given its URL, or CELERY_BROKER_URL would override the profile's variable.
    secure = url.startswith(("rediss://", "amqps://"))
    asked = app.conf.broker_use_ssl
    connection = app.connection_for_write(url, ssl=asked or secure, transport_options=options)
    if connection.ssl:  # which is now what the URL's own query says, if it says anything
        tls = _table(asked) | _table(connection.ssl)
        if is_amqp(connection):
            connection.ssl = _amqp_tls(tls, urlsplit(url).hostname)
        elif connection.get_transport_cls().driver_type == "redis":
            connection.ssl = _redis_tls(tls)
    connection.get_transport_cls()
    return connection


def is_amqp(connection: Any) -> bool:
    return bool(connection.get_transport_cls().driver_type == "amqp")


def _table(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _redis_tls(tls: dict[str, Any]) -> dict[str, Any]:
    from redis import SSLConnection

    refuse_unknown(tls, inspect.signature(SSLConnection).parameters, "broker_use_ssl with Redis")
    return verified(tls)


def _amqp_tls(tls: dict[str, Any], host: str | None) -> dict[str, Any]:
    """py-amqp checks the certificate's name only if it is given one.

    In a URL's query, each of its options has `ssl_` in front.
    """
    tls = {k if k in _MORE_AMQP_TLS else k.removeprefix("ssl_"): v for k, v in tls.items()}
    check_name = tls.pop("check_hostname", True)
    refuse_unknown(tls, _AMQP_TLS + _MORE_AMQP_TLS, "broker_use_ssl with AMQP")
    mode = verify_mode(tls.get("cert_reqs", "required"))
    name = tls.get("server_hostname", host) if check_name and mode != ssl.CERT_NONE else None
    # Given None, kombu would fill the name in.
    tls.pop("server_hostname", None)
    return tls | {"cert_reqs": mode} | ({"server_hostname": name} if name else {})
