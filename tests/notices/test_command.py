"""`scanner notify --test`, and the URLs as people paste them."""

import sys

import pytest

from scanner.errors import ScannerError
from scanner.relay.people import notice_senders, split_urls
from tests.notices.receivers import TOKEN

ONE, TWO = "json://host/a?x=1", "mailto://host?to=a@example.com,b@example.com"


@pytest.mark.parametrize(
    "form",
    ["{} {}", "{},{}", "{}; {};", "\ufeff{}\r\n{}\r\n", '"{}", "{}"', '["{}","{}"]', "<{}> <{}>"],
)
def test_urls_are_told_apart(form):
    assert split_urls(form.format(ONE, TWO)) == [ONE, TWO]


async def test_it_says_what_each_service_did(cli, hook, mailbox):
    await mailbox.start()
    cli.use(notify_url=f"{hook.url} {mailbox.url} {hook.url}", log_level="debug")
    assert (await cli("notify", "--test")).stdout == "JSON: sent\nE-Mail: sent\n"
    assert hook.titles == mailbox.titles == ["A test from the scanner"]
    hook.status = 403
    done = await cli("notify", "--test", code=1)
    assert done.stdout == "JSON: not sent: it answered HTTP 403\nE-Mail: sent\n"
    assert done.stderr == ""


@pytest.mark.parametrize(
    ("url", "words"),
    [
        (None, "is not set"),
        (TOKEN, "number 1 does not start with a service"),
        (f"https://127.0.0.1/{TOKEN}", "write jsons://"),
        (f"json://127.0.0.1/ slak://{TOKEN}", "number 2 is not one that Apprise can use"),
    ],
)
async def test_a_bad_url_is_named_and_not_shown(cli, url, words):
    done = await cli("notify", "--test", notify_url=url, code=2)
    assert words in done.stderr and TOKEN not in done.stderr


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "apprise", None)
    with pytest.raises(ScannerError, match=r"pip install '\.\[notify\]'"):
        notice_senders(ONE)
