"""pgbench, as the application."""

import os
import subprocess

from benchmarks.rig import Rig


def pgbench(rig: Rig, *arguments: str) -> str:
    """Its report. Scripts are named relative to the server's folder."""
    server = rig.server
    done = subprocess.run(
        [
            *(str(server.binaries / "pgbench"), *arguments, "--username=postgres"),
            *("--host=127.0.0.1", f"--port={server.port}", rig.name),
        ],
        env={k: v for k, v in os.environ.items() if not k.startswith("PG")}
        | {"PGPASSWORD": server.password},
        cwd=server.folder,
        capture_output=True,
        text=True,
        timeout=600,
    )
    if done.returncode:
        raise RuntimeError(done.stderr[-2000:])
    return done.stdout


def latencies(rig: Rig, rate: int, seconds: int, *arguments: str) -> list[float]:
    """In milliseconds, from when each transaction was due until its last try committed."""
    for stale in rig.server.folder.glob("latency.*"):
        stale.unlink()
    pgbench(
        rig,
        *("--no-vacuum", "--client=8", "--random-seed=1", f"--rate={rate}", f"--time={seconds}"),
        *("--log", "--log-prefix=latency", *arguments),
    )
    (log,) = rig.server.folder.glob("latency.*")
    return [int(line.split()[2]) / 1000 for line in log.read_text().splitlines()]
