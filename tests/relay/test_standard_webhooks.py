"""What Standard Webhooks asks of a sender: several secrets, long ones, and stopping at a 410."""

import base64
import json

import pytest

from tests.relay.endpoint import SECRET
from tests.relay.test_daemon import looks
from tests.support.waiting import until

GONE = "the webhook answered 410 Gone"


def secret_of(size):
    return "whsec_" + base64.b64encode(bytes(range(size))).decode()


@pytest.mark.parametrize("between", [" ", ",\r\n"])
async def test_a_receiver_may_know_any_of_the_secrets(outbox, endpoint, scanner, between):
    env = {"REPAIR_SECRET": f"{secret_of(24)}{between}{SECRET}"}
    for owner, endpoint.secret in enumerate([SECRET, secret_of(24)]):
        await outbox.fill([owner])
        assert "short" not in (await scanner("sweep", env=env)).stderr
    assert endpoint.accepted == [0, 1]


async def test_a_short_secret_signs_with_a_warning(outbox, endpoint, scanner):
    endpoint.secret = secret_of(23)
    env = {"REPAIR_SECRET": f"{SECRET} {endpoint.secret}"}
    await outbox.fill([1])
    sweep, doctor = await scanner("sweep", env=env), await scanner("doctor", env=env, code=1)
    assert endpoint.accepted == [1]
    for said in (sweep.stderr, doctor.stdout):
        assert said.count("secret 2 of REPAIR_SECRET has only 23 bytes") == 1
        assert "warning" in said and endpoint.secret[6:] not in said


async def test_a_410_stops_the_relay_alone_until_a_resume(outbox, endpoint, forum, scanner):
    endpoint.always(410)
    await outbox.fill(range(100, 150))
    daemon = await scanner.daemon()
    await looks(daemon, "paused")
    (event,) = await until(lambda: daemon.events("relay stopped"))
    assert event["reason"] == GONE and "scanner resume" in event["advice"]
    calls = len(endpoint.calls)
    assert calls <= 8  # those that were in flight together

    # It holds for other scanners too, which go on finding drift.
    endpoint.answer = None
    await forum.add_members([1], broken=[1])
    said = f"the relay has stopped, since {GONE}. Its jobs are kept."
    assert said in (await scanner("sweep", code=1)).stdout
    text = (await scanner("status", code=None)).stdout
    assert said in text and "forum: active" in text and "unclaimed" not in text
    status = json.loads((await scanner("status", "--json", code=None)).stdout)
    assert status["profiles"][0]["outbox"]["stopped"] == GONE
    assert len(endpoint.calls) == calls
    assert await outbox.owners("not in_doubt") == [*range(100, 150), 1]

    await scanner("resume")
    await outbox.until_none()
    assert set(endpoint.accepted) == {1, *range(100, 150)}


async def test_a_sweep_stops_at_a_410_and_a_new_source_does_not_start_paused(
    outbox, endpoint, scanner
):
    endpoint.always(410)
    outbox.configure(concurrency=1)
    await outbox.fill([1, 2, 3])
    assert "then run `scanner resume`" in (await scanner("sweep", code=1)).stdout
    assert len(endpoint.calls) == 1 and await outbox.owners() == [1, 2, 3]
    await outbox.db.execute("delete from scanner.cursors")
    await scanner("install")
    assert await outbox.db.fetchval("select array_agg(reason) from scanner.pauses") == [GONE]
