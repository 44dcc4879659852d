"""Secrets, URLs and extras that are missing or malformed."""

import sys

import pytest

from scanner.errors import ProfileError
from scanner.profile.loading import load_profiles
from scanner.relay.senders import sender_for
from tests.relay.endpoint import SECRET
from tests.support.forum import write_profile

WEBHOOK = {"queue": "webhook", "url_env": "REPAIR_URL", "secret_env": "REPAIR_SECRET"}
CELERY = {"queue": "celery", "task": "tasks.recount", "broker_env": "REPAIR_URL"}
RQ = CELERY | {"queue": "rq"}


@pytest.fixture
def refusal(tmp_path, monkeypatch):
    """What is said about a repair, with these variables in `.env`. Nothing connects."""
    monkeypatch.chdir(tmp_path)

    def refusal(repair, url, secret=SECRET):
        (tmp_path / ".env").write_text(f"REPAIR_URL='{url}'\nREPAIR_SECRET='{secret}'\n")
        with pytest.raises(ProfileError) as raised:
            sender_for(*load_profiles(str(write_profile(tmp_path, repair=repair))))
        assert "hunter" not in str(raised.value).lower()
        return str(raised.value)

    return refusal


@pytest.mark.parametrize(
    ("repair", "url", "said"),
    [
        (WEBHOOK, "", "REPAIR_URL is not set"),
        (WEBHOOK, "app:hunter2@127.0.0.1/repair", "REPAIR_URL must be an http"),
        (WEBHOOK, "https://app:hunter/2@127.0.0.1", "REPAIR_URL must be an http"),
        (WEBHOOK, "https://app:hunter2@[::1", "REPAIR_URL must be an http"),
        (WEBHOOK | {"url_env": None, "url": "http://a:hunter2@127.0.0.1"}, "", "as url_env"),
        (WEBHOOK | {"secret_env": "whsec_hunter22"}, "", "and not its value"),
        *(
            case
            for broker in (CELERY, RQ)
            for case in (
                (broker, "", "REPAIR_URL is not set"),
                (broker, "hunter2@127.0.0.1", "REPAIR_URL is no URL for"),
                (broker, "redis://:hunter2@127.0.0.1:port", "REPAIR_URL is no URL for"),
                (broker, "redis://:Hunter/2@127.0.0.1", "percent-encode"),
                (broker, "redis://:12#hunter@127.0.0.1", "percent-encode"),
                (broker, "nothing://:hunter2@127.0.0.1", "REPAIR_URL is no URL for"),
            )
        ),
    ],
)
def test_a_bad_url_is_named_and_not_quoted(refusal, repair, url, said):
    assert said in refusal(repair, url)


@pytest.mark.parametrize(
    ("repair", "url", "options", "said"),
    [
        (WEBHOOK, "http://127.0.0.1", {"ssl": True}, "webhook has no such option"),
        (RQ, "redis://127.0.0.1", {"password": "hunter2"}, "name that as password_env"),
        (RQ, "redis://127.0.0.1", {"password_env": "hunter 2"}, "and not its value"),
        (RQ, "redis://127.0.0.1", {"password_env": "UNSET"}, "UNSET is not set"),
        (RQ, "redis://127.0.0.1", {"serialiser": "json"}, "did you mean serializer?"),
        (RQ, "redis://127.0.0.1", {"serializer": "yaml"}, 'serializer must be "json"'),
        (RQ, "redis://127.0.0.1", {"default_timeout": "soon"}, "default_timeout must be"),
        (RQ, "redis://127.0.0.1", {"socket_timeout": "5s"}, "must be a number of seconds"),
        (RQ, "redis://127.0.0.1", {"ssl_ca_certs": "ca.pem"}, "ssl_ca_certs needs TLS"),
        (RQ, "rediss://127.0.0.1", {"ssl_cert_reqs": "no"}, 'must be "required" or "none"'),
        (RQ, "redis://127.0.0.1", {"master_name": "main"}, "needs a URL that starts with sentinel"),
        (RQ, "redis://127.0.0.1;redis://127.0.0.1", None, "only sentinel:// URLs can be listed"),
        (RQ, "sentinel://127.0.0.1", None, "master_name is required"),
        (CELERY, "sentinel://127.0.0.1", None, "needs a master_name"),
        (CELERY, "redis://:12;hunter2@127.0.0.1", None, "Percent-encode a ; in a password"),
        (CELERY, "redis://127.0.0.1;nothing://:hunter2@127.0.0.1", None, "is no URL for"),
        (CELERY, "redis://127.0.0.1", {"CELERY_BROKER_USE_SLL": True}, "mean broker_use_ssl?"),
        (CELERY, "redis://127.0.0.1", {"broker_url": "redis://127.0.0.1"}, "set broker_env"),
        (CELERY, "redis://127.0.0.1", {"result_backend": "redis://:hunter2@a"}, "holds a secret"),
        (CELERY, "redis://127.0.0.1", {"task_queues": ["a"]}, "task_queues must be a table"),
        (CELERY, "rediss://127.0.0.1", {"broker_use_ssl": {"ca_certs": "a"}}, "mean ssl_ca_certs?"),
        (CELERY, "amqps://127.0.0.1", {"broker_use_ssl": {"cacerts": "a"}}, "mean ca_certs?"),
        (
            CELERY,
            "sentinel://127.0.0.1",
            {"broker_transport_options": {"sentinel_kwargs": {"password": "hunter2"}}},
            "broker_transport_options.sentinel_kwargs.password holds a secret",
        ),
    ],
)
def test_a_bad_option_is_named_with_its_cure(refusal, repair, url, options, said):
    assert said in refusal(repair | {"options": options}, url)


def test_a_secret_that_is_broken_into_lines_is_not_taken_for_two(refusal):
    assert "join the pieces" in refusal(WEBHOOK, "http://127.0.0.1", f"{SECRET}\nhunter22")


@pytest.mark.parametrize(
    "secret", [",", f"{SECRET} whsec_hunter222", "whsec_", "hunter 2!", "whsec_hunter222"]
)
def test_a_bad_secret_is_named_and_not_quoted(refusal, secret):
    assert "REPAIR_SECRET must be a signing secret" in refusal(WEBHOOK, "http://127.0.0.1", secret)


@pytest.mark.parametrize(("repair", "module"), [(CELERY, "celery"), (RQ, "rq"), (RQ, "redis")])
def test_a_missing_extra_says_what_to_install(refusal, monkeypatch, repair, module):
    monkeypatch.setitem(sys.modules, module, None)
    said = refusal(repair, "redis://127.0.0.1")
    assert f"needs {module}: run pip install '.[{repair['queue']}]'" in said


async def test_nothing_is_done_until_the_secret_is_there(
    outbox, endpoint, forum, scanner, monkeypatch
):
    monkeypatch.delenv("REPAIR_SECRET")
    await forum.add_members([1], broken=[1])
    for command, code in ((["run"], 2), (["sweep"], 2), (["request", 1], 2), (["doctor"], 1)):
        done = await scanner(*command, code=code, http_port=0)
        assert "REPAIR_SECRET is not set" in done.stdout + done.stderr
    assert await outbox.rows() == []
    (scanner.folder / ".env").write_text(f"REPAIR_SECRET={SECRET}\n")
    await scanner("sweep")
    assert endpoint.accepted == [1]
