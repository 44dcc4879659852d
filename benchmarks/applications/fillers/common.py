"""What the Django fillers share: settings, a clock that they move, and skewed choices."""

import os
import random
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, TypeVar

import django
from django.conf import settings
from django.contrib.auth import get_user_model
from django.core.management import call_command
from django.utils import timezone

T = TypeVar("T")
dice = random.Random(1)
_time = datetime(2024, 1, 1, tzinfo=UTC)


def _now() -> datetime:
    """No two readings are equal, as with a real clock."""
    global _time
    _time += timedelta(microseconds=1237)
    return _time


def wait(hours: float) -> None:
    """Moves the clock on by about this long."""
    global _time
    _time += timedelta(hours=dice.expovariate(1 / hours))


def chance(share: float) -> bool:
    return dice.random() < share


def skewed(items: Sequence[T]) -> T:
    """One of the items, the first ones most often."""
    return items[int(len(items) * dice.random() ** 2.2)]


def start(**more: Any) -> None:
    """Configures Django, and runs the application's migrations."""
    timezone.now = _now  # before any model takes it as a default
    database = {"ENGINE": "django.db.backends.postgresql", "NAME": os.environ["PGDATABASE"]}
    common = {
        "DATABASES": {"default": database},
        "DEFAULT_AUTO_FIELD": "django.db.models.AutoField",
        "EMAIL_BACKEND": "django.core.mail.backends.dummy.EmailBackend",
        "HAYSTACK_CONNECTIONS": {
            "default": {"ENGINE": "haystack.backends.simple_backend.SimpleEngine"}
        },
        "SECRET_KEY": "benchmark",
        "SITE_ID": 1,
        "STATIC_URL": "/static/",
        "TIME_ZONE": "UTC",
        "USE_TZ": True,
    }
    settings.configure(**common | more)
    django.setup()
    call_command("migrate", verbosity=0, skip_checks=True)


def sign_up(count: int) -> list[Any]:
    """New users, in no order."""
    users = []
    for number in range(1, count + 1):
        wait(2)
        name = f"user{number:03}"
        users.append(get_user_model().objects.create_user(name, f"{name}@example.com"))
    dice.shuffle(users)
    return users
