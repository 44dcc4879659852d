"""Fills FitTrackee through its web API: a sports club, from spring to autumn."""

import io
import json
import logging
import math
import os
import random
import secrets
import tempfile
import uuid
import zipfile
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import time_machine
from staticmap3 import StaticMap

dice, id_dice = random.Random(1), random.Random(2)
scratch = tempfile.TemporaryDirectory()
uuid.uuid4 = lambda: uuid.UUID(int=id_dice.getrandbits(128), version=4)
StaticMap._draw_base_layer = lambda *_: None  # tracks are drawn on blank maps: no tile is fetched
os.environ.pop("EMAIL_URL", None)
os.environ.pop("WEATHER_API_KEY", None)
os.environ |= {
    "APP_SETTINGS": "fittrackee.config.ProductionConfig",
    "APP_SECRET_KEY": "benchmark" * 4,
    "DATABASE_URL": f"postgresql:///{os.environ['PGDATABASE']}",
    "PGOPTIONS": "-c synchronous_commit=off",
    "REDIS_URL": f"unix://{scratch.name}/absent",  # without Redis, there are no rate limits
    "UI_URL": "https://example.com",
    "UPLOAD_FOLDER": scratch.name,
}

import fittrackee  # noqa: E402
from dramatiq.brokers.stub import StubBroker  # noqa: E402
from flask import Flask  # noqa: E402
from flask_migrate import upgrade  # noqa: E402

with Flask("fittrackee").app_context():
    from fittrackee.config import ProductionConfig
ProductionConfig.BCRYPT_LOG_ROUNDS = 4
ProductionConfig.DRAMATIQ_BROKER, ProductionConfig.DRAMATIQ_BROKER_URL = StubBroker, None
app = fittrackee.create_app()

from fittrackee.application import utils as configuration  # noqa: E402
from fittrackee.comments.models import Comment  # noqa: E402
from fittrackee.equipments.models import EquipmentType  # noqa: E402
from fittrackee.reports.models import Report, ReportAction, ReportActionAppeal  # noqa: E402
from fittrackee.users.export_data import generate_user_data_archives  # noqa: E402
from fittrackee.users.models import FollowRequest, User  # noqa: E402
from fittrackee.users.users_service import UserManagerService  # noqa: E402
from fittrackee.workouts.models import Sport, Workout  # noqa: E402
from fittrackee.workouts.tasks import process_workouts_archives_uploads  # noqa: E402

PASSWORD = "a long way round"
NEVER = datetime.min.replace(tzinfo=UTC)
SPORTS = {  # km/h, and the kind of equipment
    "Running": (10.5, "Shoes"),
    "Cycling (Sport)": (26, "Bike"),
    "Hiking": (4.2, "Shoes"),
    "Cycling (Transport)": (17, "Bike"),
    "Trail": (8, "Shoes"),
    "Mountain Biking": (14, "Bike"),
    "Walking": (5, "Shoes"),
    "Rowing": (9, "Kayak_Boat"),
}
PLACES = ("the reservoir", "the old quarry", "the towpath", "the ridge", "the harbour", "the woods")
OUTINGS = ("Round", "Out to", "Twice past", "Back from", "Easy hour by", "Club outing to")
LINES = (
    *("Good pace!", "Was the gate open?", "Count me in next week.", "That climb never ends."),
    *("Muddy after the bridge.", "New best?", "Headwind all the way home.", "Lovely light."),
)
COMPLAINTS = (
    "This is an advert.",
    "Rude to a beginner.",
    "Clearly done in a car.",
    "Private land.",
)
FINDINGS = ("Looked into it.", "Asked the member.", "Second time this month.", "Nothing in it.")
DEVICES = ("Wrist unit 3", "Handlebar unit", "Phone app")
LEVELS = ("public", "public", "public", "public", "followers_only", "private")
NOTICES = ("comment_like", "follow", "follow_request", "follow_request_approved", "mention")


@dataclass(eq=False)
class Member:
    name: str
    sports: list[str]
    form: float
    home: tuple[float, float, float]
    sensors: list[str]
    token: str = ""
    token_time: datetime = NEVER
    gear: dict[str, str] = field(default_factory=dict)  # the kind of each piece in use, by id
    grants: list[dict] = field(default_factory=list)


members, staff, sign_ups = [], [], iter(range(1, 1000))  # the busiest members come first


def chance(share):
    return dice.random() < share


def skewed(items):
    return items[int(len(items) * dice.random() ** 2)]


def now():
    return datetime.now(UTC)


def call(member, method, path, body=None, **more):
    """The answer, or None if it is a refusal, as when a member may not see a workout."""
    clock.shift(timedelta(seconds=dice.uniform(2, 90)))
    if member and now() - member.token_time > timedelta(days=25):
        login = {"email": f"{member.name}@example.com", "password": PASSWORD}
        member.token = call(None, "POST", "auth/login", login)["auth_token"]
        member.token_time = now()
    headers = {"Authorization": f"Bearer {member.token}"} if member else {}
    if body is not None:
        more["json"] = body
    answer = app.test_client().open(
        f"https://example.com/api/{path}", method=method, headers=headers, **more
    )
    if answer.status_code >= 500:
        raise RuntimeError(f"{method} {path}: {answer.text}")
    return (answer.get_json(silent=True) or {}) if answer.status_code < 400 else None


def pick(model, read, *conditions, latest=60):
    """What `read` takes from one of the latest rows, the newest most often."""
    with app.app_context():
        rows = model.query.filter(*conditions).order_by(model.id.desc()).limit(latest)
        ids = [id_ for (id_,) in rows.with_entities(model.id)]
        return read(fittrackee.db.session.get(model, skewed(ids))) if ids else None


def named(name):
    return next((member for member in members + staff if member.name == name), None)


def owned(row):
    return named(row.user.username), row.short_id


def join():
    name = f"{dice.choice(('swift', 'heron', 'otter', 'hare', 'lynx'))}{next(sign_ups)}"
    member = Member(
        name,
        sports=list(dict.fromkeys(skewed(list(SPORTS)) for _ in range(3))),
        form=dice.uniform(0.8, 1.2),
        home=(dice.uniform(45, 46), dice.uniform(4.5, 6), dice.uniform(250, 900)),
        sensors=["hr", "cad", "power"][: dice.choice((0, 1, 2, 2, 3, 3))],
    )
    zone = dice.choice(("Europe/Paris", "Europe/Paris", "Europe/London", "Europe/Helsinki"))
    account = {"username": name, "email": f"{name}@example.com", "password": PASSWORD}
    call(None, "POST", "auth/register", account | {"accepted_policy": True, "timezone": zone})
    if staff and chance(0.08):
        return None  # never confirms the address
    token = pick(User, lambda user: user.confirmation_token, User.username == name)
    call(None, "POST", "auth/account/confirm", {"token": token})
    switches = (
        *("display_ascent", "hide_profile_in_users_directory", "imperial_units", "weekm"),
        *("manually_approves_followers", "split_workout_charts", "start_elevation_at_zero"),
        *("use_dark_mode", "use_raw_gpx_speed"),
    )
    preferences = {switch: chance(0.4) for switch in switches}
    for part in ("workouts", "analysis", "map", "hr"):
        preferences[f"{part}_visibility"] = dice.choice(LEVELS)
    preferences |= {"timezone": zone, "language": dice.choice(("en", "fr", "de"))}
    preferences |= {"date_format": "dd/MM/yyyy", "segments_creation_event": "only_manual"}
    call(member, "POST", "auth/profile/edit/preferences", preferences)
    if chance(0.6):
        profile = {"first_name": dice.choice(("Ana", "Ben", "Kim", "Noor")), "last_name": None}
        profile |= {"bio": dice.choice(LINES), "location": dice.choice(("Valley", "Town", None))}
        profile["birth_date"] = f"{dice.randint(1960, 2004)}-{dice.randint(1, 12):02}-15"
        call(member, "POST", "auth/profile/edit", profile)
    if chance(0.2):
        wanted = {kind: chance(0.7) for kind in (*NOTICES, "workout_comment", "workout_like")}
        call(member, "POST", "auth/profile/edit/notifications", wanted)
    members.insert(dice.randint(len(members) // 3, len(members)), member)
    for _ in range(dice.randint(0, 3)):
        buy(member)
    return member


def buy(member=None):
    member = member or skewed(members)
    sport = dice.choice(member.sports)
    kind = SPORTS[sport][1]
    piece = {
        "label": f"{dice.choice(('Red', 'Winter', 'Race', 'Spare'))} {dice.randint(100, 999)}",
        "equipment_type_id": kinds[kind],
        "description": dice.choice((None, "Second hand.", "From the club sale.")),
        "visibility": dice.choice(LEVELS),
        "default_for_sport_ids": [sports[sport]] if chance(0.7) else [],
    }
    if made := call(member, "POST", "equipments", piece):
        member.gear[made["data"]["equipments"][0]["id"]] = kind


def tend_gear():
    member = skewed(members)
    if not member.gear:
        return
    piece, fate = dice.choice(list(member.gear)), dice.random()
    if fate < 0.4:
        call(member, "PATCH", f"equipments/{piece}", {"description": "Repaired."})
    elif fate < 0.55:
        call(member, "POST", f"equipments/{piece}/refresh")
    elif fate < 0.85:
        call(member, "PATCH", f"equipments/{piece}", {"is_active": False})
        del member.gear[piece]
    else:
        call(member, "DELETE", f"equipments/{piece}?force")
        del member.gear[piece]


def tune_sport():
    member = skewed(members)
    choice = {"sport_id": sports[dice.choice(member.sports)]}
    choice |= {"color": f"#{dice.getrandbits(24):06x}"}
    choice |= {"stopped_speed_threshold": dice.choice((None, 0.5, 1.5))}
    call(member, "POST", "auth/profile/edit/sports", choice)


def gear_for(member, sport):
    fitting = [piece for piece, kind in member.gear.items() if kind == SPORTS[sport][1]]
    return [dice.choice(fitting)] if fitting else []


def track(member, sport, days_ago=0):
    """A GPX file of a winding route, with halts, and a new segment after each break."""
    time = now().replace(microsecond=0) - timedelta(days=days_ago, hours=dice.uniform(6, 20) // 1)
    north, east, height = member.home
    heading, slope, effort = dice.uniform(0, math.tau), 0, dice.uniform(0.85, 1.15)
    pace, has_heights = SPORTS[sport][0] * member.form * effort / 3.6, chance(0.93)
    usual = {"hr": 140 * effort, "cad": 82 * member.form, "power": 190 * effort * member.form}
    text = f'<gpx version="1.1" creator="{DEVICES[len(member.sensors) % 3]}" '
    text += 'xmlns="http://www.topografix.com/GPX/1/1" xmlns:s="urn:example:sensors"><trk>'
    for _ in range(skewed((1, 2, 3, 4, 5, 6))):
        text += "<trkseg>"
        for _ in range(dice.randint(12, 40)):
            seconds = dice.randint(35, 75)
            metres = dice.uniform(1, 4) if chance(0.05) else pace * seconds * dice.uniform(0.8, 1.2)
            heading, slope = heading + dice.gauss(0, 0.4), 0.8 * slope + dice.gauss(0, 0.015)
            north += metres * math.cos(heading) / 111_000
            east += metres * math.sin(heading) / 78_000
            height, time = max(5, height + metres * slope), time + timedelta(seconds=seconds)
            readings = "".join(
                f"<s:{name}>{usual[name] * dice.gauss(1, 0.07):.0f}</s:{name}>"
                for name in member.sensors
            )
            text += f'<trkpt lat="{north:.6f}" lon="{east:.6f}">'
            text += f"<ele>{height:.1f}</ele>" if has_heights else ""
            text += f"<time>{time:%Y-%m-%dT%H:%M:%SZ}</time><extensions>{readings}</extensions>"
            text += "</trkpt>"
        text += "</trkseg>"
        time += timedelta(seconds=dice.randint(30, 900))
    return f"{text}</trk></gpx>".encode()


def title():
    return f"{dice.choice(OUTINGS)} {dice.choice(PLACES)}"


def upload(member, details, name, content):
    form = {"data": json.dumps(details), "file": (io.BytesIO(content), name)}
    call(member, "POST", "workouts", data=form)


def work_out():
    member = skewed(members)
    sport = skewed(member.sports)
    details = {"sport_id": sports[sport]}
    if chance(0.7):
        details["title"] = title()
    if chance(0.25):
        details[dice.choice(("notes", "description"))] = dice.choice(LINES)
    if chance(0.6):
        details["equipment_ids"] = gear_for(member, sport)
    if chance(0.3):
        details["workout_visibility"] = dice.choice(LEVELS)
    if chance(0.8):
        upload(member, details, "outing.gpx", track(member, sport))
        return
    minutes = dice.randint(20, 150)
    speed = SPORTS[sport][0] * member.form * dice.uniform(0.85, 1.15)
    details |= {"duration": 60 * minutes, "distance": round(speed * minutes / 60, 1)}
    details["workout_date"] = f"{now() - timedelta(hours=dice.uniform(4, 70)):%Y-%m-%d %H:%M}"
    if chance(0.4):
        details |= {"ascent": dice.randint(20, 600), "descent": dice.randint(20, 600)}
    call(member, "POST", "workouts/no_gpx", details)


def import_archive():
    member, archive = dice.choice(members), io.BytesIO()
    sport = skewed(member.sports)
    with zipfile.ZipFile(archive, "w") as files:
        for number in range(dice.randint(2, 6)):
            content = (
                b"<gpx" if number > 2 and chance(0.3) else track(member, sport, 3 + 4 * number)
            )
            files.writestr(f"{number}.gpx", content)
    details = {"sport_id": sports[sport], "equipment_ids": []}
    upload(member, details, "backlog.zip", archive.getvalue())


def edit_workout():
    member, key, recorded = pick(Workout, lambda row: (*owned(row), row.gpx), latest=150)
    sport = dice.choice(member.sports)
    changes = [
        {"title": title(), "notes": dice.choice(LINES)},
        {"sport_id": sports[sport]},
        {"sport_id": sports[sport], "equipment_ids": gear_for(member, sport)},
        {"workout_visibility": dice.choice(LEVELS)},
    ]
    if not recorded:
        minutes = dice.randint(20, 150)
        distance = round(SPORTS[sport][0] * minutes * dice.uniform(0.85, 1.15) / 60, 1)
        changes += [{"distance": distance, "duration": 60 * minutes}] * 4
    call(member, "PATCH", f"workouts/{key}", dice.choice(changes))


def delete_workout():
    member, key = pick(Workout, owned, latest=300)
    call(member, "DELETE", f"workouts/{key}")


def shared_workout():
    return pick(Workout, owned, Workout.workout_visibility != "PRIVATE", latest=40)


def like():
    if chance(0.7):
        path = f"workouts/{shared_workout()[1]}/like"
    elif found := pick(Comment, owned):
        path = f"comments/{found[1]}/like"
    else:
        return
    for _ in range(skewed((1, 2, 3, 5))):
        member = skewed(members)
        if call(member, "POST", path) and chance(0.06):
            call(member, "POST", f"{path}/undo")


def remark():
    return (f"@{skewed(members).name} " if chance(0.3) else "") + dice.choice(LINES)


def comment():
    owner, key = shared_workout()
    for turn in range(skewed((1, 2, 3, 4))):
        said = {"text": remark(), "text_visibility": dice.choice(LEVELS)}
        call(owner if turn % 2 else skewed(members), "POST", f"workouts/{key}/comments", said)


def revise_comment():
    if found := pick(Comment, owned):
        method = dice.choice(("PATCH", "PATCH", "DELETE"))
        call(found[0], method, f"comments/{found[1]}", {"text": remark()})


def follow():
    member, other = dice.choice(members), skewed(members)
    if member is not other:
        verb = dice.choices(("follow", "unfollow", "block", "unblock"), (30, 5, 2, 1))[0]
        call(member, "POST", f"users/{other.name}/{verb}")


def catch_up():
    member = dice.choice(members)
    with app.app_context():
        waiting = FollowRequest.query.filter_by(updated_at=None)
        names = [r.from_user.username for r in waiting if r.to_user.username == member.name]
    for name in sorted(names):
        call(member, "POST", f"follow-requests/{name}/{'accept' if chance(0.8) else 'reject'}")
    call(member, "POST", "notifications/mark-all-as-read")
    if chance(0.25) and call(member, "POST", "auth/logout"):
        member.token_time = NEVER


def report():
    kind = dice.choice(("workout", "workout", "comment", "comment", "user"))
    if kind == "user":
        key = dice.choice(members[len(members) // 2 :]).name
    elif found := shared_workout() if kind == "workout" else pick(Comment, owned):
        key = found[1]
    else:
        return
    complaint = {"object_type": kind, "object_id": key, "note": dice.choice(COMPLAINTS)}
    call(skewed(members), "POST", "reports", complaint)


def case(row):
    """A report, with the actions that are open to a moderator."""
    target, actions = row.reported_object, []
    if target and row.reported_user.username not in [member.name for member in staff]:
        about = {"username": row.reported_user.username}
        if row.object_type != "user":
            about[f"{row.object_type}_id"] = target.short_id
        turn = f"{row.object_type}_{'unsuspension' if target.suspended_at else 'suspension'}"
        actions = [about | {"action_type": kind} for kind in (turn, turn, "user_warning")]
    return row.id, row.resolved, actions


def moderate():
    moderator = skewed(staff)
    if not (found := pick(Report, case, Report.resolved == chance(0.12), latest=12)):
        return
    number, resolved, actions = found
    if actions and chance(0.7):
        action = dice.choice(actions) | {"reason": dice.choice(COMPLAINTS)}
        call(moderator, "POST", f"reports/{number}/actions", action)
    if chance(0.85):
        note = {"comment": dice.choice(FINDINGS)}
        note |= {"resolved": not resolved} if chance(0.55) else {}
        call(moderator, "PATCH", f"reports/{number}", note)


def appeal():
    sanctions = ("comment_suspension", "user_suspension", "user_warning", "workout_suspension")
    found = pick(
        ReportAction,
        lambda row: (*owned(row), row.action_type),
        ReportAction.action_type.in_(sanctions),
        ~ReportAction.appeal.has(),
    )
    if found:
        member, key, kind = found
        path = "suspension" if kind == "user_suspension" else f"sanctions/{key}"
        call(member, "POST", f"auth/account/{path}/appeal", {"text": "Please look again."})


def hear_appeal():
    waiting = ReportActionAppeal.updated_at.is_(None)
    if key := pick(ReportActionAppeal, lambda row: row.short_id, waiting):
        verdict = {"approved": chance(0.55), "reason": dice.choice(FINDINGS)}
        call(skewed(staff), "PATCH", f"appeals/{key}", verdict)


def connect_app():
    """A member registers an app. Those who begin to authorize it mostly go through with it."""
    member, site = skewed(members), f"https://sync{dice.randint(1, 99)}.example.com"
    scope = dice.choice(("workouts:read", "workouts:read workouts:write", "profile:read"))
    about = {"client_name": "Sync", "client_uri": site, "redirect_uris": [site], "scope": scope}
    if not (made := call(member, "POST", "oauth/apps", about)):
        return
    client = made["data"]["client"]
    keys = {name: client[name] for name in ("client_id", "client_secret")}
    for _ in range(dice.randint(0, 3)):
        user, proof = member if chance(0.6) else skewed(members), secrets.token_hex(24)
        asked = {"client_id": client["client_id"], "response_type": "code", "confirm": "true"}
        asked |= {"code_challenge": proof, "code_challenge_method": "plain"}
        asked["scope"] = dice.choice((scope, scope.split()[0]))
        consent = call(user, "POST", "oauth/authorize", data=asked)
        if consent and chance(0.7):
            (code,) = parse_qs(urlsplit(consent["redirect_url"]).query)["code"]
            trade = {"grant_type": "authorization_code", "code": code, "code_verifier": proof}
            token = call(None, "POST", "oauth/token", data=keys | trade)
            user.grants.append(keys | {"refresh_token": token["refresh_token"]})
    if chance(0.1):
        call(member, "DELETE", f"oauth/apps/{client['id']}")


def refresh_grants():
    for grant in skewed(members).grants:
        if token := call(None, "POST", "oauth/token", data=grant | {"grant_type": "refresh_token"}):
            grant["refresh_token"] = token["refresh_token"]


def export():
    call(dice.choice(members), "POST", "auth/account/export/request")


def leave():
    member = dice.choice([one for one in members[len(members) // 2 :] if one not in staff])
    if call(member, "DELETE", f"users/{member.name}") is not None:
        members.remove(member)


def work_off_tasks():
    with app.app_context():
        process_workouts_archives_uploads(20, logging.getLogger("tasks"))
        generate_user_data_archives(20)


DOINGS = {
    work_out: 300,
    like: 200,
    comment: 140,
    follow: 200,
    catch_up: 100,
    edit_workout: 75,
    moderate: 130,
    report: 85,
    revise_comment: 40,
    buy: 45,
    appeal: 36,
    hear_appeal: 28,
    join: 35,
    delete_workout: 25,
    tend_gear: 25,
    tune_sport: 25,
    connect_app: 28,
    refresh_grants: 50,
    import_archive: 14,
    export: 16,
    leave: 3,
}

with app.app_context():
    upgrade(directory=str(Path(fittrackee.__file__).parent / "migrations"))
with app.app_context():
    configuration.update_app_config_from_database(app, configuration.get_or_init_config())
    sports = {sport.label: sport.id for sport in Sport.query}
    kinds = {kind.label: kind.id for kind in EquipmentType.query}

clock = time_machine.travel(datetime(2025, 3, 3, 8, tzinfo=UTC)).start()
for role in ("owner", "admin", "moderator", "moderator"):
    while not (newcomer := join()):
        pass
    with app.app_context():
        UserManagerService(newcomer.name).update(role=role)
    staff.append(newcomer)
call(staff[0], "PATCH", "config", {"file_sync_limit_import": 2, "file_limit_import": 20})
for opening in [join] * 30 + [work_out] * 30 + [follow] * 40:
    clock.shift(timedelta(hours=dice.expovariate(1)))
    opening()
doings = [doing for doing, times in DOINGS.items() for _ in range(times)]
dice.shuffle(doings)
for step, doing in enumerate(doings):
    clock.shift(timedelta(hours=dice.expovariate(1 / 3)))
    doing()
    if step % 25 == 0:
        work_off_tasks()
