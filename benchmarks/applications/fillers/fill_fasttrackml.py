"""An experiment tracker shared by many teams, used through its HTTP API on loopback.

The choices are seeded. Run identifiers and deletion times are the server's own, and differ each
time. The server has no telemetry and no update check, and no artifact is ever stored.
"""

import itertools
import json
import math
import os
import random
import socket
import subprocess
import sys
import time
from dataclasses import dataclass, field
from http.client import HTTPConnection
from pathlib import Path

SERIES = [
    ("loss", {"subset": "train"}),
    ("loss", {"subset": "validation"}),
    ("accuracy", {"subset": "validation"}),
    ("learning_rate", {}),
    ("gradient_norm", {}),
]
dice = random.Random(1)
serial = itertools.count(1)
clock = itertools.accumulate(
    iter(lambda: dice.randint(1, 900_000), None), initial=1_704_067_200_000
)
with socket.create_server(("127.0.0.1", 0)) as spare:
    PORT = spare.getsockname()[1]


def favourite(items):
    return dice.choices(items, [1 / rank for rank in range(1, len(items) + 1)])[0]


def call(method, path, **body):
    connection = HTTPConnection("127.0.0.1", PORT, timeout=60)
    connection.request(method, path, json.dumps(body), {"Content-Type": "application/json"})
    response = connection.getresponse()
    text = response.read()
    connection.close()
    if response.status >= 300:
        raise RuntimeError(f"{method} {path}: {response.status} {text[:500]}")
    return json.loads(text) if text.startswith(b"{") else None


def pairs(values):
    return [{"key": key, "value": value} for key, value in values.items()]


@dataclass
class Team:
    code: str
    experiments: list[str] = field(default_factory=list)

    def track(self, action, **body):
        """What a training script calls."""
        return call("POST", f"/ns/{self.code}/api/2.0/mlflow/{action}", **body)

    def browse(self, method, path, **body):
        """What the web interface calls."""
        return call(method, f"/ns/{self.code}/aim/api/{path}/", **body)


@dataclass
class Run:
    team: Team
    experiment: str
    id: str
    series: list[tuple[str, dict]]
    step: int = 0

    def track(self, action, **body):
        self.team.track(f"runs/{action}", run_id=self.id, **body)


def add_team():
    team = Team(f"team-{next(serial)}")
    call("POST", "/admin/namespaces/", code=team.code, description=f"Work of {team.code}")
    default = team.track("experiments/search", max_results=1)["experiments"][0]
    team.experiments.append(default["experiment_id"])
    return team


def add_experiment(team):
    name = f"{dice.choice(['ranking', 'forecast', 'vision', 'speech'])}-{next(serial)}"
    place = f"/mnt/{team.code}/{name}" if dice.random() < 0.25 else ""
    tags = pairs({"priority": dice.choice(["low", "high"])})
    made = team.track("experiments/create", name=name, artifact_location=place, tags=tags)
    team.experiments.append(made["experiment_id"])
    if dice.random() < 0.3:
        team.browse("PUT", f"experiments/{made['experiment_id']}", description=f"About {name}")


def start(team):
    """Sends the name and the user both as fields and as tags, as MLflow's client does."""
    experiment, name = favourite(team.experiments[::-1]), f"trial-{next(serial)}"
    user = f"{team.code}-user{favourite(range(4))}"
    kind, source = favourite([("LOCAL", "train.py"), ("NOTEBOOK", "try.ipynb"), ("JOB", "tune.py")])
    tags = {
        "mlflow.runName": name,
        "mlflow.user": user,
        "mlflow.source.name": source,
        "mlflow.source.type": kind,
    }
    made = team.track(
        "runs/create",
        experiment_id=experiment,
        run_name=name,
        user_id=user,
        start_time=next(clock),
        tags=pairs(tags),
    )
    series = dice.sample(SERIES, dice.randint(1, 4))
    run = Run(team, experiment, made["run"]["info"]["run_id"], series)
    run.track("log-parameter", key="optimizer", value=favourite(["adam", "sgd", "lion"]))
    run.track("log-parameter", key="batch_size", value_int=2 ** dice.randint(4, 9))
    if dice.random() < 0.5:
        run.track("log-parameter", key="dropout", value_float=dice.randint(1, 5) / 10)
    return run


def train(run):
    if dice.random() < 0.1:
        run.step //= 2  # resumed from a checkpoint
    points = []
    for _ in range(favourite(range(1, 7))):
        run.step += dice.choice([10, 50, 100])
        now = next(clock)
        for key, context in run.series:
            if context.get("subset") == "validation" and dice.random() < 0.4:
                continue
            value = round(math.exp(-run.step / 400) * dice.uniform(0.6, 1), 5)
            if key == "accuracy":
                value = round(1 - value, 5)
            elif dice.random() < 0.06:
                value = "NaN"
            points.append(
                {"key": key, "context": context, "value": value, "step": run.step, "timestamp": now}
            )
    if len(points) > 2:
        run.track("log-batch", metrics=points)
    else:
        for point in points:
            run.track("log-metric", **point)


def review(run):
    """What people do with a run that has ended. Returns whether it is still listed."""
    match dice.choice(["rename", "retag", "label", "label", "archive", "restore", "remove"]):
        case "rename":
            run.track("update", run_name=f"baseline-{next(serial)}")
        case "retag":
            run.track("set-tag", key="mlflow.runName", value=f"candidate-{next(serial)}")
        case "label":
            run.track("set-tag", key="verdict", value=dice.choice(["good", "poor", "again"]))
            if dice.random() < 0.2:
                run.track("delete-tag", key="verdict")
        case "archive":
            run.team.browse("PUT", f"runs/{run.id}", archived=True)
            return False
        case "restore":
            run.track("delete")
            run.track("restore")
        case "remove":
            run.team.browse("DELETE", f"runs/{run.id}")
            return False
    return True


def add_dashboard(team):
    view = team.browse("POST", "apps", type=favourite(["metrics", "params"]), state={"zoom": 1})
    board = team.browse("POST", "dashboards", app_id=view["id"], name=f"Board {next(serial)}")
    if dice.random() < 0.2:
        team.browse("DELETE", f"dashboards/{board['id']}")


def fill():
    teams, running, ended = [Team("default", ["0"])], [], []
    for turn in range(240):
        if turn % 7 == 0:
            teams.append(add_team())
        team = favourite(teams)
        if dice.random() < 0.3:
            add_experiment(team)
        if dice.random() < 0.15:
            add_dashboard(team)
        running.append(start(team))
        for run in dice.sample(running, min(3, len(running))):
            train(run)
        if len(running) > 8:
            run = running.pop(dice.randrange(len(running)))
            status = favourite(["FINISHED", "FAILED", "KILLED"])
            run.track("update", status=status, end_time=next(clock))
            ended.append(run)
        if ended and dice.random() < 0.6:
            run = dice.choice(ended)
            if not review(run):
                ended.remove(run)
        if turn % 30 == 29 and len(team.experiments) > 1:
            experiment = team.experiments.pop(1)
            running = [run for run in running if run.experiment != experiment]
            ended = [run for run in ended if run.experiment != experiment]
            if dice.random() < 0.5:
                team.track("experiments/delete", experiment_id=experiment)
            else:
                team.browse("DELETE", f"experiments/{experiment}")


def wait_for(server):
    deadline = time.monotonic() + 60
    while server.poll() is None and time.monotonic() < deadline:
        try:
            return call("GET", "/health")
        except ConnectionError:
            time.sleep(0.2)
    raise RuntimeError("the server did not start")


command = [
    *(Path(sys.executable).with_name("fml"), "server", "--log-level", "warning"),
    *("--listen-address", f"127.0.0.1:{PORT}", "--default-artifact-root", "/srv/artifacts"),
    *("--database-uri", f"postgres:///{os.environ['PGDATABASE']}"),  # the rest is in PG* variables
]
with subprocess.Popen(command) as server:
    try:
        wait_for(server)
        fill()
    finally:
        server.terminate()
