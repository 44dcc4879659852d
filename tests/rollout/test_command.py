"""The plan, and what is refused of the options and of the CLI, which here is a stand-in."""

import json
import subprocess
import sys
from pathlib import Path
from shutil import which

import pytest

from scanner.rollout.phases import plan
from tests.rollout.repository import Repository
from tests.support.process import Cli

REF = "abcdefghijklmnopqrst"
OLD, FIRST, SECOND = "1_old.sql", "2_first.sql", "3_second.sql"
STAND_IN = """#!/bin/sh
case "$*" in --version) echo '{version}';; *) echo '{answer}'; exit {code};; esac
"""


@pytest.fixture
async def rollout(tmp_path):
    for name in ("project", "bin"):
        (tmp_path / name).mkdir()
    repository = Repository(tmp_path / "project")
    base = repository.commit({f"supabase/migrations/{OLD}": "select 1"})
    repository.commit({f"supabase/migrations/{name}": "select 2" for name in (FIRST, SECOND)})
    (tmp_path / "bin/git").symlink_to(which("git"))

    async def run(*arguments, code=2, version=None, exits=0, **changes):
        answer = {"dryRun": True, "migrations": [FIRST, SECOND], "seeds": [], "roles": []} | changes
        if version:
            program = tmp_path / "bin/supabase"
            program.write_text(
                STAND_IN.format(version=version, answer=json.dumps(answer), code=exits)
            )
            program.chmod(0o755)
        manifest = ("--manifest", repository.manifest(base))
        env = {"PATH": tmp_path / "bin"}
        return await Cli(repository.root)("rollout", *manifest, *arguments, code=code, env=env)

    return run


def test_each_file_with_a_parameter_has_a_phase_to_itself():
    phases = plan("abcdef", {"c": {"x.y": "on"}, "d": {"x.y": "on"}})
    assert ["".join(phase.files) for phase in phases] == ["ab", "c", "d", "ef"]
    assert [bool(phase.parameters) for phase in phases] == [False, True, True, False]


async def test_the_plan_needs_no_cli_link_or_password(rollout):
    assert f"phase 1: {FIRST}, {SECOND}" in (await rollout("--target-ref", REF, code=0)).stdout


async def test_options_that_do_not_go_together(rollout):
    for arguments, cause in {
        "": "exactly one of",
        f"--target-ref {REF} --local-port 1": "exactly one of",
        "--local-port 1 --evidence e": "add --apply",
        "--local-port 1 --apply --checks c": "add --evidence",
        f"--target-ref {REF} --apply --evidence e --checks c": "only on --sandbox",
    }.items():
        assert cause in (await rollout(*arguments.split())).stderr


async def test_each_refusal_of_the_cli_has_its_own_message(rollout):
    ok = {"version": "2.113.0"}
    for cause, stand_in in {
        "not in node_modules or on PATH; install": {},
        "2.112.9 is not supported; install": {"version": "2.112.9"},
        "4.0.0 is not supported": {"version": "4.0.0"},
        "does not run": {"version": "what?"},
        "outside the manifest": {**ok, "migrations": [OLD, FIRST, SECOND]},
        "not a prefix": {**ok, "migrations": [FIRST]},
        "did not confirm": {**ok, "dryRun": False, "code": 1},
        "seeds or roles": {**ok, "roles": ["roles.sql"], "code": 1},
        "not the JSON expected": {**ok, "migrations": None, "code": 1},
        "did not apply exactly its own files": {**ok, "code": 1},
        "dry run failed with exit code 7": {**ok, "exits": 7, "error": "postgres://x", "code": 1},
    }.items():
        done = await rollout("--local-port", 1, "--apply", **stand_in)
        assert cause in done.stderr
        assert "://" not in done.stderr


def test_the_daemon_never_imports_it():
    code = "import sys, scanner.cli.app, scanner.daemon.service\n"
    code += "exit('scanner.rollout' in sys.modules)"
    assert (
        subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[2]).returncode == 0
    )
