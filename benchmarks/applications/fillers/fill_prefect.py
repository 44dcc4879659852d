"""A server, called through its REST API inside this process. Nothing listens on a port.

The choices are seeded. Identifiers and times are the server's own, and differ in each run.
"""

import os
import random
import tempfile
import time
from datetime import UTC, datetime, timedelta
from typing import Any

home = tempfile.TemporaryDirectory()
os.environ |= {
    "DO_NOT_TRACK": "1",
    "PREFECT_HOME": home.name,
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_SERVER_DATABASE_CONNECTION_URL": "postgresql+asyncpg://",  # the rest is in PG*
    "PREFECT_SERVER_DATABASE_TIMEOUT": "120",
    "PREFECT_SERVER_UI_ENABLED": "false",
}

from prefect.server.api.server import create_app  # noqa: E402 (it reads the settings on import)
from starlette.testclient import TestClient  # noqa: E402

Row = dict[str, Any]
TOPICS = ["orders", "clicks", "billing", "stock", "weather", "churn", "search", "leads"]
STEPS = ["extract", "clean", "join", "score", "load", "report"]
dice = random.Random(1)
http = TestClient(create_app(ephemeral=True), base_url="http://localhost/api")


def call(method: str, path: str, body: Any = None) -> Any:
    answer = http.request(method, path, json=body)
    if answer.is_error:
        raise RuntimeError(f"{method} {path}: {answer.text}")
    return answer.json() if answer.content else None


def post(path: str, /, **body: Any) -> Any:
    return call("POST", path, body)


def popular(rows: list[Any]) -> Any:
    return dice.choices(rows, [1 / (rank + 2) for rank in range(len(rows))])[0]


def later(hours: int) -> str:
    return (datetime.now(UTC) + timedelta(hours=hours)).isoformat()


def move(run: str, kind: str, force: bool = False, **state: Any) -> str:
    """Proposes a state for the run at this path, and gives the type that the server chose."""
    answer = post(f"{run}/set_state", state={"type": kind, **state}, force=force)
    if not answer["state"]:
        raise RuntimeError(f"{run} to {kind}: {answer['details']}")
    return answer["state"]["type"]


def save_blocks() -> list[Row]:
    kinds = {"secret": "value", "local-file-system": "basepath", "remote-file-system": "basepath"}
    schemas = {s["block_type"]["slug"]: s for s in post("/block_schemas/filter")}
    blocks = []
    for number in range(40):
        kind = popular(list(kinds))
        schema, name = schemas[kind], f"{dice.choice(TOPICS)}-{number}"
        ids = {"block_schema_id": schema["id"], "block_type_id": schema["block_type_id"]}
        data = {kinds[kind]: f"memory://{name}"}
        blocks.append(post("/block_documents/", name=name, data=data, **ids))
    for block in dice.sample(blocks, 4):
        call("DELETE", f"/block_documents/{block['id']}")
        blocks.remove(block)
    return [block for block in blocks if block["block_type"]["slug"] != "secret"]


def open_pools() -> list[Row]:
    queues = []
    for number in range(32):
        name = f"{dice.choice(TOPICS)}-{number}"
        post("/work_pools/", name=name, type=popular(["process", "docker", "kubernetes"]))
        for queue in dice.sample(["urgent", "nightly", "backfill"], popular([1, 0, 2, 3])):
            post(f"/work_pools/{name}/queues", name=queue, priority=dice.choice([None, 1, 5]))
        for worker in range(popular([1, 0, 2, 4])):
            post(f"/work_pools/{name}/workers/heartbeat", name=f"worker-{number}-{worker}")
        queues += post(f"/work_pools/{name}/queues/filter")
        for paused in popular([[], [], [True], [True, False]]):
            call("PATCH", f"/work_pools/{name}", {"is_paused": paused})
    return queues


def place(queue: Row) -> Row:
    return {"work_pool_name": queue["work_pool_name"], "work_queue_name": queue["name"]}


def deploy(flows: list[Row], queues: list[Row], storage: list[Row]) -> list[Row]:
    deployments = []
    for number in range(45):
        deployment = post(
            "/deployments/",
            name=f"{dice.choice(['daily', 'hourly', 'manual'])}-{number}",
            flow_id=popular(flows)["id"],
            version=f"1.{dice.randrange(4)}",
            tags=dice.sample(TOPICS, dice.randrange(3)),
            concurrency_limit=dice.choice([None, None, 15, 20, 30]),
            storage_document_id=dice.choice([None, popular(storage)["id"]]),
            schedules=[{"schedule": {"cron": f"0 {number % 24} * * *"}}] if number % 3 else [],
            **place(popular(queues)),
        )
        deployments.append(deployment)
    return deployments


def report(**run: str) -> None:
    """Logs a few lines, and may publish an artifact."""
    line = {"name": "prefect.runs", "timestamp": later(0), **run}
    lines = [
        {**line, "level": popular([20, 30, 40]), "message": f"Read {dice.randrange(9000)} rows"}
        for _ in range(dice.randint(1, 3))
    ]
    call("POST", "/logs/", lines)
    if dice.random() < 0.5:
        rows = dice.randrange(5000)
        kind, data = popular([("markdown", f"# {rows} rows"), ("table", [{"rows": rows}])])
        post(
            "/artifacts/",
            key=f"{popular(TOPICS)}-{popular(STEPS)}" if dice.random() < 0.9 else None,
            type=kind,
            data=data,
            description=dice.choice([None, f"Batch {dice.randrange(100)}"]),
            metadata_=dice.choice([None, {"source": dice.choice(TOPICS)}]),
            **run,
        )


def run_task(parent: Row, flows: list[Row]) -> None:
    step, retries = dice.choice(STEPS), popular([0, 1, 2])
    task = post(
        "/task_runs/",
        flow_run_id=parent["id"],
        task_key=step,
        dynamic_key=str(dice.randrange(10**9)),
        empirical_policy={"retries": retries},
        state={"type": "PENDING"},
    )
    path = f"/task_runs/{task['id']}"
    if dice.random() < 0.07:
        child = post("/flow_runs/", flow_id=popular(flows)["id"], parent_task_run_id=task["id"])
        run_flow(child, flows)
        return
    cache = {}
    if dice.random() < 0.35:
        expiry = dice.choice([None, later(dice.randint(1, 72))])
        cache = {"cache_key": f"{step}-{dice.randrange(30)}", "cache_expiration": expiry}
    if dice.random() < 0.04 or move(path, "RUNNING", state_details=cache) != "RUNNING":
        return
    report(flow_run_id=parent["id"], task_run_id=task["id"])
    while dice.random() < 0.25:
        if move(path, "FAILED", message="Timed out") == "FAILED" or dice.random() < 0.2:
            return
        move(path, "RUNNING", name="Retrying")
    if dice.random() < 0.95:
        move(path, "COMPLETED", state_details=cache)


def run_flow(run: Row, flows: list[Row]) -> None:
    path = f"/flow_runs/{run['id']}"
    if run["state_type"] != "PENDING":
        move(path, "PENDING")
    if dice.random() < 0.07:
        move(path, "CRASHED", message="The process could not start")
        return
    while move(path, "RUNNING") == "RUNNING":
        for _ in range(popular([1, 2, 0, 3, 6])):
            run_task(run, flows)
        if dice.random() < 0.3:
            report(flow_run_id=run["id"])
        if dice.random() < 0.1:
            move(path, "PAUSED", state_details={"pause_timeout": later(24)})
            if dice.random() < 0.3:
                return
            post(f"{path}/resume")
        end = dice.choices(["COMPLETED", "FAILED", "CANCELLED", None], [13, 5, 1, 1])[0]
        if end == "CANCELLED":
            move(path, "CANCELLING")
        if end is None or move(path, end) != "SCHEDULED":
            return


def launch(flows: list[Row], deployments: list[Row]) -> None:
    policy = {"empirical_policy": {"retries": popular([0, 1, 2]), "retry_delay": 0}}
    if dice.random() < 0.25:
        run_flow(post("/flow_runs/", flow_id=popular(flows)["id"], **policy), flows)
        return
    hours = dice.choice([0] * 7 + [dice.randint(1, 48)])
    state = {"type": "SCHEDULED", "state_details": {"scheduled_time": later(hours)}}
    run = post(f"/deployments/{popular(deployments)['id']}/create_flow_run", state=state, **policy)
    path = f"/flow_runs/{run['id']}"
    if hours:
        if dice.random() < 0.3:
            move(path, "CANCELLED")
        return
    run_flow(run, flows)
    if call("GET", path)["state_type"] in ("FAILED", "CRASHED"):
        match dice.choice(["retry", "overrule", "leave"]):
            case "retry":
                move(path, "SCHEDULED", name="AwaitingRetry")
                run_flow(run, flows)
            case "overrule":
                move(path, "COMPLETED", force=True, message="Checked by hand")


def edit(deployments: list[Row], queues: list[Row]) -> None:
    for deployment in dice.sample(deployments, 12):
        change = dice.choice(
            [{"version": "2.0"}, {"concurrency_limit": 40}, place(dice.choice(queues))]
        )
        call("PATCH", f"/deployments/{deployment['id']}", change)


def tidy(deployments: list[Row], queues: list[Row]) -> None:
    for deployment in dice.sample(deployments, 10):
        post(f"/deployments/{deployment['id']}/schedule", min_runs=3, max_runs=3)
    for deployment in dice.sample(deployments[5:], 3):
        call("DELETE", f"/deployments/{deployment['id']}")
    for queue in [queue for queue in queues if queue["name"] != "default"][::5]:
        change = dice.choice([{"name": f"{queue['name']}-old"}, {"is_paused": True}])
        call("PATCH", f"/work_pools/{queue['work_pool_name']}/queues/{queue['name']}", change)
    artifacts = dice.sample(post("/artifacts/filter", sort="CREATED_DESC"), 30)
    for artifact in artifacts[:15]:
        call("PATCH", f"/artifacts/{artifact['id']}", {"description": "Reviewed"})
    for artifact in artifacts[15:]:
        call("DELETE", f"/artifacts/{artifact['id']}")
    done = {"state": {"type": {"any_": ["COMPLETED"]}}}
    for run in dice.sample(post("/flow_runs/filter", flow_runs=done, sort="START_TIME_ASC"), 5):
        call("DELETE", f"/flow_runs/{run['id']}")
    for topic in TOPICS:
        post("/v2/concurrency_limits/", name=f"{topic}-api", limit=dice.randint(3, 9))
        post("/v2/concurrency_limits/increment", names=[f"{topic}-api"], slots=dice.randint(1, 3))


def settle() -> None:
    """The server stores its events in the background, in batches."""
    before = None
    while (stored := post("/events/filter", limit=1)["total"]) != before:
        before = stored
        time.sleep(6)


def main() -> None:
    flows = [post("/flows/", name=f"{step}-{topic}") for step in STEPS[3:] for topic in TOPICS]
    queues = open_pools()
    deployments = deploy(flows, queues, save_blocks())
    for number in range(110):
        launch(flows, deployments)
        if number == 60:
            edit(deployments, queues)
    tidy(deployments, queues)
    settle()


with home, http:
    main()
