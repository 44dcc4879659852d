"""Nothing here connects. `docker` is a script, and the only program on PATH."""

import json
import shlex

import pytest

from scanner.errors import ScannerError
from scanner.rollout import targets
from scanner.rollout.targets import check_ref, linked_target, local_target, sandbox_target
from scanner.rollout.values import Target

REF = "abcdefghijklmnopqrst"
HOST = "aws-0-eu-west-1.pooler.supabase.com"
URL = f"postgresql://postgres.{REF}:[YOUR-PASSWORD]@{HOST}:5432/postgres"
STATE = {
    "State": {"Running": True},
    "Config": {"Image": "supabase/postgres:17.6"},
    "NetworkSettings": {"Ports": {"5432/tcp": [{"HostIp": "0.0.0.0", "HostPort": "55322"}]}},
    "HostConfig": {"Memory": 0, "NanoCpus": 1_500_000_000},
}


@pytest.fixture(autouse=True)
def environment(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("SUPABASE_DB_PASSWORD", "s3cret")
    monkeypatch.delenv("PGPASSWORD", raising=False)
    (tmp_path / "supabase/.temp").mkdir(parents=True)
    (tmp_path / "supabase/config.toml").write_text('project_id = "app"\n[db]\nport = 55322\n')


def link(root, url=URL, ref=REF):
    (root / "supabase/.temp/project-ref").write_text(f"{ref}\r\n")
    (root / "supabase/.temp/pooler-url").write_text(f"{url}\n")
    return linked_target(root, REF)


def docker(folder, script):
    (folder / "docker").write_text(f"#!/bin/sh\n{script}\n")
    (folder / "docker").chmod(0o755)
    return sandbox_target(folder)


def answer(**changes):
    return f'[ "$4" = supabase_db_app ] && echo {shlex.quote(json.dumps([STATE | changes]))}'


def refused(message, function, *arguments):
    with pytest.raises(ScannerError, match=message) as caught:
        function(*arguments)
    assert not any(word in str(caught.value) for word in ("s3cret", "://", HOST))


def test_refs():
    dashboard = f"https://supabase.com/dashboard/project/{REF}/editor"
    for text in (f" {REF.upper()}\n", dashboard, f"https://{REF}.supabase.co/"):
        assert check_ref(text) == REF
    for text in ("", REF + "u", URL, f"https://{REF}.supabase.co.example.com"):
        refused("20-character ref", check_ref, text)


def test_linked(tmp_path):
    assert link(tmp_path) == Target("linked", HOST, 5432, f"postgres.{REF}", "s3cret", "require")
    assert link(tmp_path, URL + "?sslmode=verify-full").sslmode == "verify-full"
    assert link(tmp_path, f"postgres://postgres@db.{REF}.supabase.co/postgres").user == "postgres"


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("s3cret", "not a PostgreSQL URL"),
        (URL.replace(HOST, f"{HOST}.example.com"), "linked host"),
        (URL.replace(HOST, f"db.{REF[::-1]}.supabase.co"), "linked host"),
        (URL.replace(REF, REF[::-1]), "linked user"),
        (URL.replace("5432", "6543"), "transaction pooler"),
        (URL.replace("5432", "5433"), "must be 5432"),
        (URL + "2", "database must be postgres"),
        (URL + "?options=-c%20a.b=s3cret", "runtime settings"),
        (URL + "?sslmode=prefer", "does not require TLS"),
    ],
)
def test_a_wrong_linked_url(tmp_path, url, message):
    refused(message, link, tmp_path, url)


def test_an_incomplete_link(tmp_path, monkeypatch):
    refused("project-ref cannot be read", linked_target, tmp_path, REF)
    refused("linked project is not", link, tmp_path, URL, REF[::-1])
    monkeypatch.delenv("SUPABASE_DB_PASSWORD")
    refused("set SUPABASE_DB_PASSWORD", link, tmp_path)


def test_sandbox(tmp_path):
    container = {"image": "supabase/postgres:17.6", "memory_limit_bytes": None, "cpu_limit": 1.5}
    login = ("127.0.0.1", 55322, "postgres", "postgres", "disable")
    expected = Target("supabase-sandbox", *login, container=container)
    assert docker(tmp_path, answer()) == sandbox_target(tmp_path / "supabase") == expected


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("echo s3cret >&2; exit 1", "exit code 1"),
        ("echo s3cret", "not understood"),
        (answer(State={"Running": False}), "not running"),
        (answer(Config={"Image": "postgres:17"}), "Supabase's PostgreSQL image"),
        (answer(NetworkSettings={"Ports": {"5432/tcp": None}}), "does not publish"),
        (answer().replace("55322", "54322"), "does not publish"),
    ],
)
def test_a_wrong_container(tmp_path, script, message):
    refused(message, docker, tmp_path, script)


def test_a_sandbox_that_is_not_set_up(tmp_path, monkeypatch):
    refused("config.toml cannot be read", sandbox_target, tmp_path / "absent")
    refused("docker cannot be run", sandbox_target, tmp_path)
    monkeypatch.setattr(targets, "_DOCKER_TIMEOUT", 0.05)
    refused("did not answer", docker, tmp_path, "exec /bin/sleep 60")


def test_local(monkeypatch):
    expected = Target("local-postgres", "127.0.0.1", 5, "postgres", "postgres", "disable")
    assert local_target(5) == expected
    monkeypatch.setenv("PGPASSWORD", "other")
    assert local_target(5).password == "other"
    refused("from 1 to 65535", local_target, 65536)
