"""Keeps a filled django-machina busy from several threads, for LOAD_SECONDS.

As in Django's default, each statement commits by itself, so a post and its counters change at
different moments. Each request is recorded in `witness.requests`, with the rows that it saved.
"""

import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from common import chance, dice, skewed
from django.contrib.auth import get_user_model
from django.core.exceptions import ObjectDoesNotExist
from django.db import IntegrityError, connection
from django.db.models.signals import pre_save
from django.utils import timezone

real_clock = timezone.now
import fill_machina as forum  # noqa: E402  (it configures Django, with a clock of its own)

timezone.now = real_clock

_THREADS, _PAUSE = 4, 0.08  # the mean seconds between a thread's requests
_BEGIN = "select clock_timestamp() from pg_advisory_lock_shared(1)"  # a census waits for this
_END = """
    insert into witness.requests values (%s, clock_timestamp(), %s);
    select pg_advisory_unlock_shared(1)
"""
_this = threading.local()


def note_row(instance: Any, **_: Any) -> None:
    _this.saved.append(f"public.{instance._meta.db_table} {instance.pk}")


def serve(recent: list[int]) -> None:
    from machina.apps.forum_conversation.signals import topic_viewed

    if chance(0.1):
        recent.insert(0, forum.start_topic(f"Live {dice.getrandbits(32)}").pk)
        return
    topic = forum.Topic.objects.get(pk=skewed(recent))
    topic_viewed.send(None, topic=topic, user=skewed(forum.users), request=None, response=None)
    if chance(0.2):
        forum.moderate(topic)
    elif topic.approved and not topic.is_locked:
        forum.reply(topic)


def keep_busy(recent: list[int], deadline: float) -> None:
    while time.monotonic() < deadline:
        time.sleep(dice.expovariate(1 / _PAUSE))
        _this.saved = []
        with connection.cursor() as cursor:
            cursor.execute(_BEGIN)
            (began,) = cursor.fetchone()
            # It may meet a post that another request has just deleted.
            with suppress(IntegrityError, ObjectDoesNotExist):
                serve(recent)
            cursor.execute(_END, [began, _this.saved])


def main() -> None:
    forum.users += get_user_model().objects.order_by("pk")
    postable = forum.Forum.objects.filter(type=forum.Forum.FORUM_POST)
    forum.forums += postable.values_list("pk", flat=True)
    recent = list(forum.Topic.objects.order_by("-pk").values_list("pk", flat=True))
    pre_save.connect(note_row)
    deadline = time.monotonic() + float(os.environ["LOAD_SECONDS"])
    with ThreadPoolExecutor(_THREADS) as pool:
        for thread in [pool.submit(keep_busy, recent, deadline) for _ in range(_THREADS)]:
            thread.result()


main()
