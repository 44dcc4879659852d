"""An application's repair, for Celery's and RQ's own workers. It notes each call in a file."""

import json
import os
from pathlib import Path

import rq
from celery import Celery

app = Celery(broker=os.environ["REPAIR_BROKER"])
app.conf.update(json.loads(os.environ["REPAIR_SETTINGS"]))


def _note(job_id, **job):
    with Path(os.environ["REPAIR_CALLS"]).open("a") as calls:
        calls.write(json.dumps({"id": job_id, **job}) + "\n")


@app.task(name="tasks.recount", bind=True)
def celery_recount(self, owner, request_key, reason, metadata):
    _note(self.request.id, owner=owner, request_key=request_key, reason=reason, metadata=metadata)


def recount(owner, request_key, reason, metadata):
    job_id = rq.get_current_job().id
    _note(job_id, owner=owner, request_key=request_key, reason=reason, metadata=metadata)
