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


def test_a_link_with_no_pooler_is_the_direct_connection(tmp_path):
    direct = Target("linked", f"db.{REF}.supabase.co", 5432, "postgres", "s3cret", "require")
    assert link(tmp_path, "") == direct
    pooler = tmp_path / "supabase/.temp/pooler-url"
    pooler.unlink()
    assert linked_target(tmp_path, REF) == direct
    pooler.mkdir()
    refused("pooler-url cannot be read", linked_target, tmp_path, REF)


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


@pytest.mark.parametrize("name", ["config.json", "config.jsonc"])
def test_a_json_config_comes_before_the_toml_one(tmp_path, name):
    (tmp_path / "supabase/config.toml").write_text('project_id = "stale"')
    (tmp_path / "supabase" / name).write_text(
        '\ufeff{"$schema": "https://example.com/*\\",}", // a "comment\r\n'
        '"project_id": "app", /* "db": 1,\n */ "db": {"port": 55322, /**/}, "x": [1,],}'
    )
    assert docker(tmp_path, answer()).port == sandbox_target(tmp_path / "supabase").port == 55322


def test_a_wrong_json_config(tmp_path):
    (tmp_path / "supabase/config.jsonc").write_text('/* a\nb */ {\n"project_id": s3cret}')
    refused("config.jsonc is malformed .* line 3", sandbox_target, tmp_path)
    (tmp_path / "supabase/config.json").write_text("{}")
    refused("both config.json and config.jsonc", sandbox_target, tmp_path)


def test_the_container_is_named_as_the_cli_names_it(tmp_path):
    config = tmp_path / "my shop/supabase/config.json"
    config.parent.mkdir(parents=True)
    refused("exit code 1", docker, tmp_path, "exit 1")
    for content, name in [({}, "my_shop"), ({"project_id": "-" + "a" * 50}, "a" * 40)]:
        config.write_text(json.dumps(content))
        refused(f"inspect supabase_db_{name} ", sandbox_target, config.parents[1])


def test_a_sandbox_that_is_not_set_up(tmp_path, monkeypatch):
    refused(
        "no supabase/config.toml, config.json or config.jsonc", sandbox_target, tmp_path / "absent"
    )
    refused("docker cannot be run", sandbox_target, tmp_path)
    monkeypatch.setattr(targets, "_DOCKER_TIMEOUT", 0.05)
    refused("did not answer", docker, tmp_path, "exec /bin/sleep 60")


def test_local(monkeypatch):
    expected = Target("local-postgres", "127.0.0.1", 5, "postgres", "postgres", "disable")
    assert local_target(5) == expected
    monkeypatch.setenv("PGPASSWORD", "other")
    assert local_target(5).password == "other"
    refused("from 1 to 65535", local_target, 65536)
