"""The alerts, their runbooks and the dashboard, against promtool and a real Prometheus."""

import json
import math
import re
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.relay.endpoint import SECRET, Endpoint
from tests.support.prometheus import Prometheus
from tests.support.waiting import require, until

ROOT = Path(__file__).parents[2]
RULES_FILE = ROOT / "deploy/prometheus/alerts.yml"
CASES_FILE = ROOT / "deploy/prometheus/alerts_test.yml"
RULES = [r for group in yaml.safe_load(RULES_FILE.read_text())["groups"] for r in group["rules"]]
ALERTS = {rule["alert"]: rule for rule in RULES if "alert" in rule}
PANELS = json.loads((ROOT / "deploy/grafana/dashboard.json").read_text())["panels"]


@pytest.fixture
async def endpoint():
    async with Endpoint() as endpoint:
        yield endpoint


def promtool(*arguments, stdin=""):
    command = [require("promtool"), *arguments]
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_rules_are_valid_and_pass_their_cases():
    promtool("check", "rules", RULES_FILE)
    promtool("test", "rules", CASES_FILE)


def test_each_alert_has_a_firing_case_and_a_quiet_one():
    firing, quiet = set(), set()
    for case in yaml.safe_load(CASES_FILE.read_text())["tests"]:
        alert = case["name"].split()[0]
        (firing if alert in str(case["promql_expr_test"]) else quiet).add(alert)
    assert firing == quiet == set(ALERTS)


def test_each_alert_has_a_runbook():
    sections = (ROOT / "docs/operate/runbooks.md").read_text().split("\n## ")[1:]
    runbooks = dict(section.split("\n", 1) for section in sections)
    for name, rule in ALERTS.items():
        assert rule["annotations"]["runbook_url"] == f"docs/operate/runbooks.md#{name.lower()}"
        parts = re.findall(r"\*\*(\w+):\*\*", runbooks[name])
        assert parts == ["Meaning", "Impact", "Diagnosis", "Mitigation"], name


def test_the_dashboard_asks_its_questions_in_order():
    assert [panel["title"] for panel in PANELS if panel["type"] == "row"] == [
        "Is my data being checked?",
        "How fresh is the coverage?",
        "What is broken?",
        "Is it getting better?",
        "What does it cost?",
    ]


async def test_every_query_works_on_a_live_daemon(forum, scanner, endpoint, monkeypatch):
    await forum.add_members(range(1, 21), broken=[3])
    count = "select count(*) from posts where member_id = members.id"
    entry = {"table": "members", "columns": {"post_count": count}}
    monkeypatch.setenv("REPAIR_SECRET", SECRET)
    repair = {"queue": "webhook", "url": endpoint.url, "secret_env": "REPAIR_SECRET"}
    profile = forum.profile(derived=[entry | {"watch": {"members": "id"}}], repair=repair)
    await scanner("install", profile=profile)
    daemon = await scanner.daemon(profile=profile)
    await until(lambda: daemon.metric("scanner_coverage_age_seconds"))
    _, metrics = await daemon.get("/metrics")
    promtool("check", "metrics", stdin=metrics)
    panels = [
        target["expr"].replace("$profile", "forum").replace("$__rate_interval", "1m")
        for panel in PANELS
        for target in panel.get("targets", [])
    ]

    async with Prometheus(daemon.port, RULES_FILE) as prometheus:
        await until(lambda: prometheus.query("rate(scanner_rows_examined_total[1m]) > 0"))
        await until(lambda: prometheus.query("scanner:source_running"))
        # Heal time has a value only if something heals between two scrapes.
        await forum.add_members([0], broken=[0])
        await until(lambda: prometheus.query("rate(scanner_heal_seconds_count[1m]) > 0"))
        for query in panels:
            assert any(math.isfinite(value) for _, value in await prometheus.query(query)), query

        async def every_standing_is_known():
            return not await prometheus.query(ALERTS["ScannerStandingUnknown"]["expr"])

        await until(every_standing_is_known)  # a source's first sweep may still be under way
        for name, rule in ALERTS.items():
            assert await prometheus.query(rule["expr"]) == [], name

        queries = " ".join([*panels, *(rule["expr"] for rule in RULES)])
        known = {*await prometheus.api("label/__name__/values"), *(r.get("record") for r in RULES)}
        # These have a series only while a job is active, or some state is unclaimed.
        rare = r"# TYPE (scanner_cron_job_active|scanner_unclaimed_waiting) gauge"
        known.update(re.findall(rare, metrics))
        assert set(re.findall(r"\b(?:scanner|process)[_:]\w+", queries)) - known == set()

        await scanner("pause")

        async def only_the_pause_is_pending():
            return await prometheus.alerts("pending") == ["ScannerPausedTooLong"]

        await until(only_the_pause_is_pending)
        assert await prometheus.firing() == []
