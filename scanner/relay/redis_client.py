"""A Redis client from a URL and redis-py's own options: plain, over TLS, or through Sentinel."""

import inspect
import ssl
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from scanner.relay.client_options import SOCKET_TIMEOUT, BadOption, refuse_unknown, split_urls

if TYPE_CHECKING:
    from redis import Redis

TIMEOUTS = {"socket_timeout": SOCKET_TIMEOUT, "socket_connect_timeout": SOCKET_TIMEOUT}
_OF_SENTINEL = ("master_name", "sentinel_kwargs", "min_other_sentinels")
_SENTINEL_PORT = 26379


def open_redis(url: str, options: Mapping[str, Any], also: Sequence[str] = ()) -> "Redis":
    """Nothing goes over the network yet. Raises ValueError for a bad URL, or BadOption.

    `options` are the keyword arguments of `redis.Redis`, and the URL's own win over them.
    `sentinel://:password@a:26379/0;sentinel://b:26379` also takes `master_name` and
    `sentinel_kwargs`. Its password and database are the master's, as in Celery.
    `also` names the options that the caller has taken out, to suggest for a misspelt one.
    """
    from redis import ConnectionPool, Redis, SSLConnection
    from redis.connection import parse_url

    known = [*inspect.signature(Redis).parameters, *_OF_SENTINEL, *also]
    refuse_unknown(options, known, "redis-py")
    urls = split_urls(url)
    if all(each.startswith("sentinel://") for each in urls):
        return _through_sentinel(urls, options)
    if len(urls) > 1:
        raise ValueError("only sentinel:// URLs can be listed with a ; between them")
    if misplaced := [key for key in _OF_SENTINEL if key in options]:
        raise BadOption(f"{misplaced[0]} needs a URL that starts with sentinel://")
    settings: dict[str, Any] = {**TIMEOUTS, **options, **parse_url(urls[0])}  # type: ignore[no-untyped-call]
    if settings.pop("ssl", False) or settings.get("connection_class") is SSLConnection:
        settings = verified(settings) | {"connection_class": SSLConnection}
    else:
        _refuse_idle_tls(settings)
    client = Redis(connection_pool=ConnectionPool(**settings))
    client.auto_close_connection_pool = True
    return client


def verified(settings: Mapping[str, Any]) -> dict[str, Any]:
    """redis-py's settings, checking the certificate and its host name unless they say not to."""
    mode = verify_mode(settings.get("ssl_cert_reqs", "required"))
    check_name = mode != ssl.CERT_NONE and settings.get("ssl_check_hostname", True)
    return {**settings, "ssl_cert_reqs": mode, "ssl_check_hostname": check_name}


def verify_mode(value: object) -> ssl.VerifyMode:
    """`none`, `CERT_NONE` and `ssl.CERT_NONE` are all written for the same thing."""
    name = str(value).strip().upper().removeprefix("SSL.").removeprefix("CERT_")
    for mode in ssl.VerifyMode:
        if mode.name == f"CERT_{name}" or (value == mode and value is not True):
            return mode
    raise BadOption('cert_reqs must be "required" or "none"')


def for_sentinels(settings: Mapping[str, Any]) -> dict[str, Any]:
    """`sentinel_kwargs` with the timeouts and checks that the master's connection has."""
    from redis import Redis

    own = settings.get("sentinel_kwargs", {})
    if not isinstance(own, dict):
        raise BadOption('sentinel_kwargs must be a table, such as { password_env = "NAME" }')
    refuse_unknown(own, inspect.signature(Redis).parameters, "redis-py")
    merged = {key: settings.get(key, seconds) for key, seconds in TIMEOUTS.items()} | own
    if merged.get("ssl"):
        return verified(merged)
    _refuse_idle_tls(merged)
    return merged


def _through_sentinel(urls: list[str], options: Mapping[str, Any]) -> "Redis":
    from redis.connection import parse_url
    from redis.sentinel import Sentinel

    parsed = [parse_url("redis" + url.removeprefix("sentinel")) for url in urls]  # type: ignore[no-untyped-call]
    places = [(p.pop("host", "localhost"), p.pop("port", _SENTINEL_PORT)) for p in parsed]
    settings: dict[str, Any] = {**TIMEOUTS, **options}
    for one in reversed(parsed):
        settings |= one
    if not (name := settings.pop("master_name", None)):
        raise BadOption("master_name is required with a sentinel:// URL")
    settings["sentinel_kwargs"] = for_sentinels(settings)
    if settings.get("ssl"):
        settings = verified(settings)
    else:
        _refuse_idle_tls(settings)
    master: Redis = Sentinel(places, **settings).master_for(name)
    return master


def _refuse_idle_tls(settings: Mapping[str, Any]) -> None:
    """Whoever sets one believes that the connection is encrypted."""
    if idle := [key for key in settings if key.startswith("ssl_")]:
        raise BadOption(f"{idle[0]} needs TLS: use rediss://, or set ssl = true beside it")
