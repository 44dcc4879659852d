"""What `[repair]` may say about a queue."""

import pytest

from scanner.errors import ProfileError
from scanner.profile.hook import Hook
from scanner.profile.loading import load_profile
from tests.support.forum import REPAIR, write_profile

GRAPHILE = {"queue": "graphile", "task": "t"}


@pytest.mark.parametrize(
    "name", ["Procrastinate", "PGQUEUER", "graphile", "Graphile-Worker", "PgBoss", "Oban"]
)
def test_a_queue_becomes_ordinary_hooks(tmp_path, name):
    repair = load_profile(write_profile(tmp_path, repair={"queue": name, "task": "t"})).repair
    assert [type(hook) for hook in (repair.pending, *repair.sql)] == [Hook, Hook]


def test_a_profiles_own_pending_replaces_the_queues(tmp_path):
    path = write_profile(tmp_path, repair=GRAPHILE | {"pending": REPAIR["pending"]})
    assert load_profile(path).repair.pending.text == REPAIR["pending"]


@pytest.mark.parametrize(
    ("repair", "message"),
    [
        ({}, "sql: is required, unless queue is set"),
        ({"queue": "resque", "task": "t"}, "queue: must be one of procrastinate, pgqueuer"),
        ({"queue": "pgqueuer"}, "task: is required with pgqueuer"),
        (GRAPHILE | {"sql": "select 1"}, "sql: cannot go with queue"),
        ({"sql": "select 1", "task": "t"}, "task: is an option of a queue"),
        ({"queue": "outbox", "task": "t"}, "task: outbox has no such option"),
        ({"queue": "outbox", "priority": 0}, "priority: outbox has no such option"),
        ({"queue": "outbox", "schema": "s"}, "schema: outbox has no such option"),
        ({"queue": "pgqueuer", "task": "t", "queue_name": "q"}, "queue_name: pgqueuer has no"),
        (GRAPHILE | {"priority": 40000}, "priority: must be from -32768 to 32767"),
        ({"queue": "oban", "task": "t", "priority": 10}, "priority: must be from 0 to 9"),
        ({"queue": "pg-boss", "task": "t", "queue_name": "q"}, "queue_name: pg-boss has no"),
        (GRAPHILE | {"active_job": True}, "active_job: graphile has no such option"),
        ({"queue": "Sidekiq", "task": "T"}, "broker_env: is required with sidekiq"),
        (GRAPHILE | {"priority": True}, "priority: Input should be a valid integer"),
        (GRAPHILE | {"task": "a\0"}, "task: must be 1 to 128 printable"),
        (GRAPHILE | {"task": "a" * 129}, "task: must be 1 to 128 printable"),
        (GRAPHILE | {"schema": "a.b"}, "schema: is not a schema name"),
        (GRAPHILE | {"shema": "s"}, "shema: unknown key; did you mean schema?"),
    ],
)
def test_one_mistake_gives_one_message(tmp_path, repair, message):
    with pytest.raises(ProfileError) as caught:
        load_profile(write_profile(tmp_path, repair=repair))
    (line,) = str(caught.value).splitlines()
    assert f"repair.{message}" in line
