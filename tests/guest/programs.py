"""Running the programs that an application or its owner would use on a database."""

import asyncio
import os
from pathlib import Path

HERE = Path(__file__).parent


def environment(db, role):
    """libpq's variables. The server's own programs come first, since pg_dump may not be older."""
    return os.environ | {
        "PATH": f"{db.server.binaries}{os.pathsep}{os.environ['PATH']}",
        "PGHOST": "127.0.0.1",
        "PGPORT": str(db.server.port),
        "PGDATABASE": db.name,
        "PGUSER": role,
        "PGPASSWORD": db.server.password,
    }


async def run(db, *command, role="owner", stdin=""):
    """Run a program that must succeed, and give all that it printed."""
    process = await asyncio.create_subprocess_exec(
        *command,
        env=environment(db, role),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
    )
    output, _ = await process.communicate(stdin.encode())
    assert process.returncode == 0, output.decode()
    return output.decode()


async def load(db, script, role="owner"):
    """Run a script that must have no error."""
    return await run(db, "psql", "-X", "-v", "ON_ERROR_STOP=1", role=role, stdin=script)


async def transcript(db, workload, role):
    """What psql shows of a workload, with the session's state after each of its steps."""
    lines = (HERE / workload).read_text().splitlines()
    steps = [line for line in lines if line and not line.startswith("--")]
    script = "\\set VERBOSITY verbose\nselect setseed(0);\n"
    for step in steps:
        script += f"{step}\nselect public.session_state();\n"
    return await run(db, "psql", "-X", "--echo-all", "--no-align", role=role, stdin=script)
