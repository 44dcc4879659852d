"""`sweep` and `request` against endpoints that behave, and that do not."""

import asyncio
import ssl
import subprocess

import pytest
from aiohttp import web

from tests.support.waiting import require


async def test_findings_and_requests_arrive_signed(outbox, endpoint, forum, scanner):
    await forum.add_members(range(1, 6), broken=[2, 4])
    assert "2 jobs relayed, 0 left in the outbox" in (await scanner("sweep")).stdout
    await scanner("request", 5)
    assert sorted(endpoint.accepted) == [2, 4, 5]
    assert len({call.id for call in endpoint.calls}) == 3
    for call in endpoint.calls:
        assert set(call.job) == {"owner", "request_key", "reason", "metadata"}
        assert (call.request.method, call.request.content_type) == ("POST", "application/json")
    assert await outbox.rows() == []


async def test_sweep_fails_until_its_job_is_sent_and_the_job_covers(
    outbox, endpoint, forum, scanner
):
    await forum.add_members([1], broken=[1])
    await endpoint.stop()
    said = (await scanner("sweep", code=1)).stdout
    assert "1 left in the outbox: cannot connect to the webhook: Connection refused" in said
    await outbox.db.execute("update scanner.outbox set next_attempt_at = now() + '10 min'")
    await endpoint.start()
    said = (await scanner("sweep")).stdout
    assert "0 repairs requested, 1 already covered" in said
    assert endpoint.accepted == [1]


async def test_a_job_that_timed_out_is_in_doubt_and_covers_nothing(
    outbox, endpoint, forum, scanner
):
    await forum.add_members([1], broken=[1])
    outbox.configure(timeout="200ms")
    endpoint.answer = lambda _: asyncio.Event().wait()
    assert "the webhook gave no answer in 0.2s" in (await scanner("sweep", code=1)).stdout
    outbox.configure()
    endpoint.always(500)
    assert "1 repairs requested, 0 already covered" in (await scanner("sweep", code=1)).stdout
    # A later refusal does not settle the doubt about the earlier attempt.
    assert [(r["attempts"], r["in_doubt"]) for r in await outbox.rows()] == [(2, True), (1, False)]


async def test_a_slow_endpoint_gets_the_concurrency_and_no_transaction_waits(
    outbox, endpoint, scanner
):
    outbox.configure(concurrency=3)
    await outbox.fill(range(9))
    watcher, one_at_a_time, ages = await outbox.db.connect(), asyncio.Lock(), []

    async def slowly(call):
        await asyncio.sleep(1.0 if call.owner < 3 else 0.02)
        if call.owner < 3:
            async with one_at_a_time:
                ages.append(
                    await watcher.fetchval(
                        "select count(*) from pg_stat_activity where datname = current_database()"
                        " and xact_start < to_timestamp($1)",
                        call.at,
                    )
                )

    endpoint.answer = slowly
    await scanner("sweep")
    assert (sorted(endpoint.accepted), endpoint.most_in_flight) == ([*range(9)], 3)
    assert ages == [0, 0, 0]


async def test_only_2xx_is_delivery(outbox, endpoint, scanner):
    async def by_owner(call):
        if call.owner == 1:
            call.request.transport.abort()
        return web.Response(status=max(call.owner, 400 * (call.owner == 1)), headers=elsewhere)

    elsewhere, endpoint.answer = {"Location": "/elsewhere"}, by_owner
    await outbox.fill([1, 200, 202, 302, 307, 404, 500, 504])
    await scanner("sweep", code=1)
    assert {call.request.path for call in endpoint.calls} == {"/repair"}
    assert {r["owner_id"]: (r["last_error"], r["in_doubt"]) for r in await outbox.rows()} == {
        "1": ("the webhook's answer broke off: ServerDisconnectedError", True),
        "302": ("the webhook answered 302, a redirect, which is not followed", False),
        "307": ("the webhook answered 307, a redirect, which is not followed", False),
        "404": ("the webhook answered 404", False),
        "500": ("the webhook answered 500", False),
        "504": ("the webhook answered 504", True),
    }


@pytest.mark.parametrize("length", [None, 10**12], ids=["endless", "huge"])
async def test_a_long_reply_is_not_read(outbox, endpoint, scanner, length):
    written = []

    async def without_end(call):
        reply = web.StreamResponse(status=call.owner)
        reply.content_length = length
        await reply.prepare(call.request)
        while True:
            await reply.write(b"x" * 2**20)
            written.append(1)
            await asyncio.sleep(0)

    endpoint.answer = without_end
    await outbox.fill([200, 500])
    await scanner("sweep", code=1)
    assert [row["last_error"] for row in await outbox.rows()] == ["the webhook answered 500"]
    assert len(written) < 64  # megabytes, which the sockets' buffers take


@pytest.mark.parametrize(
    ("header", "least", "most"),
    [("120", 60, 120), ("9" * 30, 3000, 3600), ("Fri, 01 Jan 2100 00:00:00 GMT", 3000, 3600)],
)
async def test_a_sweep_does_not_hurry_a_wait_that_was_asked_for(
    outbox, endpoint, scanner, header, least, most
):
    endpoint.always(429, **{"Retry-After": header})
    await outbox.fill([1])
    for _ in range(2):
        await scanner("sweep", code=1)
    assert len(endpoint.calls) == 1
    wait = await outbox.db.fetchval("select next_attempt_at - now() from scanner.outbox")
    assert least < wait.total_seconds() <= most


@pytest.mark.parametrize(("status", "most"), [(503, 16), (500, 120)])
async def test_a_sweep_stops_early_when_all_is_refused(outbox, endpoint, scanner, status, most):
    endpoint.always(status, **{"Retry-After": "soon"})
    await outbox.fill(range(1000))
    await scanner("sweep", code=1)
    assert 5 <= len(endpoint.calls) <= most
    assert len(await outbox.rows("lease is null and not in_doubt")) == 1000
    assert len(await outbox.rows("attempts = 1")) == len(endpoint.calls)


async def test_poison_jobs_hold_up_no_other(outbox, endpoint, scanner):
    async def poisoned(call):
        if call.owner == 0:
            await until_the_rest.wait()
        elif len(endpoint.accepted) == 179:
            until_the_rest.set()
        return 500 if call.owner < 20 else 200

    until_the_rest, endpoint.answer = asyncio.Event(), poisoned
    await outbox.fill(range(200))
    assert "180 jobs relayed, 20 left" in (await scanner("sweep", code=1)).stdout
    assert await outbox.owners("attempts = 1 and not in_doubt") == [*range(20)]


async def test_a_claim_that_fails_loses_no_count(outbox, endpoint, scanner):
    outbox.configure(concurrency=1)
    await outbox.fill(range(50))
    await outbox.db.execute("alter table scanner.outbox add check (lease is null or id < 10)")
    said = (await scanner("sweep", code=1)).stdout
    sent = len(endpoint.accepted)
    assert sent and len(await outbox.rows("lease is null")) == 50 - sent
    assert f"relayed, {50 - sent} left in the outbox: new row" in said
    assert f"{sent} job" in said


async def test_a_certificate_is_verified(outbox, endpoint, scanner, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    command = [require("openssl"), *request.split(), "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*command, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    await endpoint.stop()
    await endpoint.start(tls)
    outbox.configure(url=endpoint.url.replace("http", "https"))
    await outbox.fill([1])
    assert "TLS failed (self" in (await scanner("sweep", code=1)).stdout
    await scanner("sweep", env={"SSL_CERT_FILE": certificate})
    assert endpoint.accepted == [1]
