"""Fills Zou, the server of the Kitsu production tracker, through its services and its API."""

import io
import os
import random
import tempfile
import uuid
from datetime import datetime, timedelta

import fakeredis
import redis
from flask_jwt_extended import create_access_token, verify_jwt_in_request
from PIL import Image
from werkzeug.datastructures import FileStorage

dice, id_dice = random.Random(1), random.Random(2)
clock = datetime.fromisoformat("2024-01-08T08:00:00")
scratch = tempfile.TemporaryDirectory()


def now():
    """No two readings are equal, as with a real clock."""
    global clock
    clock += timedelta(microseconds=1237)
    return clock


# Zou reads all of this as it is imported. Only its upgrade command sends telemetry.
os.environ |= {
    "DB_HOST": os.environ["PGHOST"],
    "DB_PORT": os.environ["PGPORT"],
    "DB_USERNAME": os.environ["PGUSER"],
    "DB_PASSWORD": os.environ["PGPASSWORD"],
    "DB_DATABASE": os.environ["PGDATABASE"],
    "DB_POOL_PRE_PING": "false",
    "PGOPTIONS": "-c synchronous_commit=off",
    "SECRET_KEY": "only-for-a-benchmark-" * 2,
    "CACHE_TYPE": "SimpleCache",
    "MAIL_ENABLED": "false",
    "MAIL_CHECK_DELIVERABILITY": "false",
    "IS_SELF_HOSTED": "false",
    "TELEMETRY_URL": "",
    "PREVIEW_FOLDER": f"{scratch.name}/previews",
    "TMP_DIR": f"{scratch.name}/uploads",
}
redis.Redis = redis.StrictRedis = fakeredis.FakeStrictRedis
uuid.uuid4 = lambda: uuid.UUID(int=id_dice.getrandbits(128), version=4)

from zou.app.utils import date_helpers  # noqa: E402

date_helpers.get_utc_now_datetime = now  # before any model takes it as a default

from zou import cli  # noqa: E402

cli.init_db.callback()

from zou.app import app  # noqa: E402
from zou.app.commands import commands_service  # noqa: E402
from zou.app.services import (  # noqa: E402
    assets_service,
    breakdown_service,
    cascade_deletion_service,
    chats_service,
    comments_service,
    deletion_service,
    files_service,
    metadata_descriptors_service,
    notifications_service,
    persons_service,
    projects_service,
    schedule_service,
    shots_service,
    subscriptions_service,
    tasks_service,
    time_spents_service,
)

THINGS = ("Fox", "Lantern", "Bridge", "Cart", "Tower", "Boat", "Owl", "Market", "Well", "Kite")
NOTES = ("First pass", "Timing fixed", "Too dark", "Good to go", "See the notes", "New version", "")
FIELDS = ("Camera Lens", "Time of Day", "Vendor", "Complexity", "Colour Space", "Rig Level")
NEXT = {
    "todo": ("wip", "wip", "wip", "ready"),
    "ready": ("wip",),
    "wip": ("wip", "wfa", "wfa", "wfa"),
    "wfa": ("retake", "retake", "done", "done", "wfa"),
    "retake": ("wip", "wfa", "wfa", "retake"),
    "done": ("done", "retake"),
}
people, projects, tasks, tokens, statuses = [], [], [], {}, {}


def chance(share):
    return dice.random() < share


def skewed(items):
    """One of the items, the first ones most often."""
    return items[int(len(items) * dice.random() ** 2)]


def wait(hours):
    global clock
    clock += timedelta(seconds=5, hours=dice.expovariate(1 / hours))


def today():
    return clock.date().isoformat()


def credentials(person):
    if person not in tokens:
        with app.app_context():
            claims = {"identity_type": "person"}
            tokens[person] = create_access_token(person, additional_claims=claims)
    return {"Authorization": f"Bearer {tokens[person]}"}


def act(person, action, *arguments):
    """Calls the action as a request of this person would."""
    with app.test_request_context(headers=credentials(person)):
        verify_jwt_in_request()
        return action(*arguments)


def api(method, path, json=None, **more):
    """A request of the administrator."""
    with app.app_context():
        answer = app.test_client().open(
            path, method=method, json=json, headers=credentials(people[0]), **more
        )
    if answer.status_code >= 400:
        raise RuntimeError(f"{method} {path}: {answer.status_code} {answer.text}")
    return answer.get_json(silent=True)


def attachments(share):
    if not chance(share):
        return {}
    name = f"{dice.choice(THINGS).lower()}-{dice.randrange(1000)}"
    extension = dice.choice(("txt", "pdf", "pdf", "csv", "wav"))
    content = io.BytesIO(dice.randbytes(dice.randint(50, 9000)))
    kind = "application/octet-stream"
    return {"file": FileStorage(content, f"{name}.{extension}", content_type=kind)}


def hire(departments):
    wait(3)
    number = len(people)
    role = "admin" if not people else dice.choice(("user", "user", "user", "supervisor", "manager"))
    person = persons_service.create_person(
        *(f"user{number:02}@example.com", None, "User", f"{number:02}"),
        role=role,
        departments=dice.sample(departments, min(len(departments), dice.randint(1, 2))),
    )
    people.append(person["id"])


def plan(project, entity, steps):
    for step in steps:
        if chance(0.75):
            task = tasks_service.create_task(step, entity)
            task |= {"project": project, "artist": skewed(project["team"]), "days": []}
            if chance(0.7):
                tasks_service.assign_task(task["id"], task["artist"], people[0])
                notifications_service.create_assignation_notification(task["id"], task["artist"])
            if chance(0.5):
                due = clock.date() + timedelta(days=dice.randint(20, 120))
                dates = {"start_date": due - timedelta(days=dice.randint(2, 15)), "due_date": due}
                tasks_service.update_task(
                    task["id"], dates | {"estimation": 240 * dice.randint(1, 12)}
                )
            tasks.append(task)


def start_project(name, episodes, sequences):
    settings = {"name": name, "production_type": "tvshow" if episodes else "short"}
    project = api("POST", "/data/projects", settings | {"is_set_preview_automated": True})
    key = project["id"]
    project |= {"team": dice.sample(people, 14), "assets": [], "shots": [], "series": episodes}
    for person in project["team"]:
        projects_service.add_team_member(key, person)
    types = sorted(api("GET", "/data/task-types"), key=lambda t: (t["priority"], t["name"]))
    for kind, count in (("Asset", 3), ("Shot", 4)):
        project[kind] = dice.sample([t for t in types if t["for_entity"] == kind], count)
        for priority, step in enumerate(project[kind], 1):
            projects_service.add_task_type_setting(key, step["id"], priority)
        for field in dice.sample(FIELDS, 3):
            descriptor = metadata_descriptors_service.add_metadata_descriptor(
                key, kind, field, "string", [], chance(0.3)
            )
            if chance(0.3):
                changes = {"name": f"Final {field}"}
                metadata_descriptors_service.update_metadata_descriptor(descriptor["id"], changes)
    kinds = sorted(api("GET", "/data/asset-types"), key=lambda kind: kind["name"])
    for number in range(dice.randint(12, 20)):
        wait(0.5)
        title = f"{dice.choice(THINGS)} {number}"
        asset = assets_service.create_asset(
            key, skewed(kinds)["id"], title, dice.choice(NOTES), {}, created_by=people[0]
        )
        project["assets"].append(asset)
        plan(project, asset, project["Asset"])
    parents = [shots_service.create_episode(key, f"E{n + 1:02}")["id"] for n in range(episodes)]
    for number in range(sequences):
        parent = dice.choice(parents) if parents else None
        sequence = shots_service.create_sequence(key, parent, f"SQ{number + 1:02}")
        for place in range(1, dice.randint(4, 10)):
            wait(0.3)
            shot = shots_service.create_shot(
                *(key, sequence["id"], f"SH{place:02}0"),
                nb_frames=dice.randint(24, 240),
                created_by=skewed(project["team"]),
            )
            project["shots"].append(shot)
            plan(project, shot, project["Shot"])
            if chance(0.8):
                recast(project, shot)
    for step in project["Shot"]:
        schedule_service.get_sequences_schedule_items(key, step["id"])
        schedule_service.get_episodes_schedule_items(key, step["id"])
    for step in project["Asset"]:
        schedule_service.get_asset_types_schedule_items(key, step["id"])
    projects.append(project)


def recast(project, shot):
    chosen = dict.fromkeys(skewed(project["assets"])["id"] for _ in range(dice.randint(1, 6)))
    casting = [{"asset_id": key, "nb_occurences": skewed((1, 1, 2, 3, 5))} for key in chosen]
    breakdown_service.update_casting(shot["id"], casting)


def publish(task, comment, author):
    for _ in range(skewed((1, 1, 1, 2, 3))):
        preview = comments_service.add_preview_file_to_comment(comment["id"], author, task["id"])
        picture = io.BytesIO()
        size = (dice.randint(40, 120), dice.randint(30, 70))
        Image.new("RGB", size, tuple(dice.randbytes(3))).save(picture, "png")
        picture.seek(0)
        upload = {"file": (picture, f"take{dice.randrange(100)}.png")}
        api("POST", f"/pictures/preview-files/{preview['id']}", data=upload)


def comment_on(task):
    current = tasks_service.get_task(task["id"])["task_status_id"]
    status = dice.choice(next(NEXT[name] for name in NEXT if statuses[name] == current))
    team = task["project"]["team"]
    author = task["artist"] if status in ("wip", "wfa") else skewed(team)
    text = dice.choice(NOTES)
    if chance(0.12):
        text += f" @{persons_service.get_person(dice.choice(team))['full_name']}"
    comment = comments_service.create_comment(
        author, task["id"], statuses[status], text, files=attachments(0.08)
    )
    if status == "wfa" and chance(0.55):
        publish(task, comment, author)


def revise_comment(task):
    comments = comments_service.get_comments(task["id"], is_manager=True)
    if not comments:
        return
    comment, draw = skewed(comments), dice.random()
    if draw < 0.22:
        api("DELETE", f"/data/tasks/{task['id']}/comments/{comment['id']}")
    elif draw < 0.4:
        changes = {"task_status_id": statuses[dice.choice(list(NEXT))], "text": dice.choice(NOTES)}
        api("PUT", f"/data/comments/{comment['id']}", changes)
    elif draw < 0.55:
        others = [t for t in tasks if t["entity_id"] == task["entity_id"] and t is not task]
        if others and not comment["previews"]:
            comments_service.move_comment_to_task(comment["id"], dice.choice(others)["id"])
    elif draw < 0.7:
        comments_service.acknowledge_comment(comment["id"])
    else:
        author = skewed(task["project"]["team"])
        comments_service.reply_comment(comment["id"], dice.choice(NOTES), author, attachments(0.3))


def log_time(task):
    if task["days"] and chance(0.2):
        entry = dice.choice(task["days"])
        if chance(0.5):
            task["days"].remove(entry)
            time_spents_service.delete_time_spent(task["id"], *entry)
            return
    else:
        entry = (task["artist"] if chance(0.8) else skewed(task["project"]["team"]), today())
    if entry not in task["days"]:
        task["days"].append(entry)
    minutes = 30 * dice.randint(1, 16)
    time_spents_service.create_or_update_time_spent(task["id"], *entry, minutes, chance(0.3))


def save_file(task):
    name, extension = dice.choice((("Blender", ".blend"), ("Krita", ".kra"), ("Natron", ".ntp")))
    software = files_service.get_or_create_software(name, name.lower(), extension)
    working = files_service.create_new_working_revision(
        task["id"], task["artist"], software["id"], comment=dice.choice(NOTES)
    )
    if chance(0.5):
        kind = files_service.get_or_create_output_type(dice.choice(("Cache", "Image", "Movie")))
        files_service.create_new_output_revision(
            task["entity_id"], working["id"], kind["id"], task["artist"], task["task_type_id"]
        )


def chat(task):
    person = skewed(task["project"]["team"])
    room = chats_service.get_chat_raw(task["entity_id"])
    if person not in [str(participant.id) for participant in room.participants]:
        chats_service.join_chat(task["entity_id"], person)
    messages = []
    for _ in range(dice.randint(0, 4)):
        wait(0.05)
        text, files = dice.choice(NOTES), attachments(0.1)
        messages.append(chats_service.create_chat_message(room.id, person, text, files))
    if len(messages) > 1 and chance(0.3):
        chats_service.delete_chat_message(messages[0]["id"])


def subscribe(task):
    subscriptions_service.subscribe_to_task(dice.choice(task["project"]["team"]), task["id"])


def change_entity(task):
    project, draw = task["project"], dice.random()
    shot, asset = dice.choice(project["shots"]), skewed(project["assets"])
    if draw < 0.45:
        api("PUT", f"/data/entities/{asset['id']}", {"ready_for": skewed(project["Shot"])["id"]})
    elif draw < 0.6:
        recast(project, shot)
    elif draw < 0.75:
        breakdown_service.uncast_asset(shot["id"], asset["id"])
    else:
        first, frames = dice.randint(1, 900), dice.randint(24, 240)
        span = {"frame_in": first, "frame_out": first + frames + dice.choice((-1, -1, 7, 15))}
        api("PUT", f"/data/entities/{shot['id']}", {"nb_frames": frames, "data": span})


def remove(_):
    task, draw = dice.choice(tasks), dice.random()
    project = task["project"]
    shot = dice.choice(project["shots"])
    if draw < 0.3:
        deletion_service.remove_task(task["id"], force=True)
        tasks.remove(task)
    elif draw < 0.45:
        cascade_deletion_service.remove_shot(shot["id"], force=True)
        project["shots"].remove(shot)
        tasks[:] = [other for other in tasks if other["entity_id"] != shot["id"]]
    elif draw < 0.6:
        shots_service.update_shot(shot["id"], {"canceled": True})
    elif not project["series"]:  # Zou would leave the counts of the episodes as they were
        asset = dice.choice(project["assets"])
        cascade_deletion_service.remove_asset(asset["id"])
        project["assets"].remove(asset)


def log_in(task):
    persons_service.create_desktop_login_logs(dice.choice(task["project"]["team"]), now())


def sign_off(person):
    """A last entry, since Zou does not revise the last presence when time is deleted."""
    if chance(0.5):
        persons_service.create_desktop_login_logs(person, now())
    else:
        time_spents_service.create_or_update_time_spent(skewed(tasks)["id"], person, today(), 60)


ACTIONS = {
    comment_on: 90,
    log_time: 45,
    revise_comment: 28,
    save_file: 14,
    change_entity: 13,
    chat: 9,
    log_in: 9,
    subscribe: 4,
    remove: 2.5,
}

commands_service.init_data()
with app.app_context():
    hire([])
    department_ids = sorted(department["id"] for department in api("GET", "/data/departments"))
    for _ in range(29):
        hire(department_ids)
    statuses |= {status["short_name"]: status["id"] for status in api("GET", "/data/task-status")}
for outline in (("Harbour", 0, 5), ("Meadow", 4, 8), ("Orbit", 0, 3), ("Thaw", 0, 4)):
    act(people[0], start_project, *outline)
dice.shuffle(tasks)
for _ in range(1600):
    wait(1.5)
    (action,) = dice.choices(list(ACTIONS), list(ACTIONS.values()))
    chosen = skewed(tasks)
    act(skewed(chosen["project"]["team"]), action, chosen)
for member in people:
    wait(12)
    act(member, sign_off, member)
# As the clean-tasks-data command does. It sets the dates of each task from its comments.
for production in projects:
    act(people[0], tasks_service.reset_tasks_data, production["id"])
