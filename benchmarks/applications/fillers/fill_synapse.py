"""A Matrix homeserver, used through its HTTP API on loopback. It talks to no other server.

The choices are seeded. Identifiers and times are the server's own, and differ in each run.
"""

import itertools
import json
import os
import random
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import psycopg2
import requests

T = TypeVar("T")
SERVER = "example.test"
WORDS = ["apple", "bridge", "cloud", "drum", "engine", "field", "garden", "island", "kite", "lamp"]
CIPHERS = ["m.megolm.v1.aes-sha2", "m.olm.v1.curve25519-aes-sha2"]
dice = random.Random(1)
numbers = itertools.count(1)
http = requests.Session()
http.trust_env = False  # no proxy
with socket.create_server(("127.0.0.1", 0)) as spare:
    PORT = spare.getsockname()[1]
BASE = f"http://127.0.0.1:{PORT}"


def chance(share: float) -> bool:
    return dice.random() < share


def skewed(items: Sequence[T]) -> T:
    return items[int(len(items) * dice.random() ** 2.2)]


def words(most: int) -> str:
    return " ".join(dice.choices(WORDS, k=dice.randint(1, most)))


def until(what: str, done: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 180
    while not done():
        if time.monotonic() > deadline:
            raise TimeoutError(what)
        time.sleep(0.2)


def holds(query: str) -> bool:
    db = psycopg2.connect("")
    cursor = db.cursor()
    cursor.execute(query)
    (answer,) = cursor.fetchone()
    db.close()
    return answer


def settle() -> None:
    """A new name reaches the user's rooms in the background."""
    idle = "select count(*) = 0 from scheduled_tasks where status = 'active'"
    until("renaming", lambda: holds(idle))


def settings(folder: Path) -> dict[str, Any]:
    free = {"per_second": 10_000, "burst_count": 10_000}
    listener = {"port": PORT, "bind_addresses": ["127.0.0.1"], "type": "http"}
    return {
        "server_name": SERVER,
        "listeners": [listener | {"resources": [{"names": ["client"]}]}],
        "database": {"name": "psycopg2", "args": {"dbname": os.environ["PGDATABASE"]}},
        "report_stats": False,
        "trusted_key_servers": [],
        "federation_domain_whitelist": [],
        "send_federation": False,
        "signing_key": f"ed25519 a_1 {secrets.token_hex(32)[:43]}",
        "macaroon_secret_key": secrets.token_hex(),
        "media_store_path": str(folder / "media"),
        "enable_registration": True,
        "enable_registration_without_verification": True,
        "bcrypt_rounds": 4,
        "background_updates": {"sleep_enabled": False},
        "room_list_publication_rules": [{"action": "allow"}],
        "rc_message": free,
        "rc_registration": free,
        "rc_room_creation": free,
        "rc_media_create": free,
        "rc_login": {"address": free, "account": free},
        "rc_joins": {"local": free},
        "rc_joins_per_room": free,
        "rc_invites": {"per_room": free, "per_user": free, "per_issuer": free},
    }


@contextmanager
def homeserver() -> Iterator[None]:
    with tempfile.TemporaryDirectory() as name:
        path = Path(name) / "homeserver.yaml"
        path.write_text(json.dumps(settings(path.parent)))
        command = [sys.executable, "-m", "synapse.app.homeserver", "--config-path", path]
        server = subprocess.Popen(command, cwd=name)

        def answers() -> bool:
            if server.poll() is not None:
                raise RuntimeError("the server stopped")
            try:
                return http.get(f"{BASE}/health", timeout=60).ok
            except requests.ConnectionError:
                return False

        try:
            until("starting", answers)
            until("migrating", lambda: holds("select count(*) = 0 from background_updates"))
            yield
        finally:
            server.terminate()
            server.wait()


def call(token: str, method: str, path: str, body: Any = None) -> Any:
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    url = f"{BASE}/_matrix/client/v3/{path}"
    answer = http.request(method, url, json=body, headers=headers, timeout=60)
    if not answer.ok:
        raise RuntimeError(f"{method} {path}: {answer.text}")
    return answer.json()


class User:
    def __init__(self, name: str) -> None:
        self.name = name
        body = {"username": name, "password": name, "auth": {"type": "m.login.dummy"}}
        made = call("", "POST", "register", body)
        self.id, self.token = made["user_id"], made["access_token"]

    def __call__(self, method: str, path: str, body: Any = None) -> Any:
        return call(self.token, method, path, {} if body is None and method != "GET" else body)

    def upload(self) -> str:
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "text/plain"}
        url = f"{BASE}/_matrix/media/v3/upload?filename={dice.choice(WORDS)}.txt"
        answer = http.post(url, data=words(60), headers=headers, timeout=60)
        answer.raise_for_status()
        return answer.json()["content_uri"]

    def rename(self) -> None:
        self("PUT", f"profile/{self.id}/displayname", {"displayname": words(2).title()})
        settle()


@dataclass
class Room:
    id: str
    owner: User
    public: bool
    members: list[User]
    invited: list[User] = field(default_factory=list)
    banned: list[User] = field(default_factory=list)
    messages: list[tuple[str, User]] = field(default_factory=list)

    def send(self, user: User, kind: str, content: dict[str, Any]) -> str:
        return user("PUT", f"rooms/{self.id}/send/{kind}/{next(numbers)}", content)["event_id"]

    def set(self, kind: str, **content: Any) -> None:
        self.owner("PUT", f"rooms/{self.id}/state/m.room.{kind}", content)


def open_room(owner: User) -> Room:
    public = chance(0.55)
    body: dict[str, Any] = {"preset": "public_chat" if public else "private_chat"}
    body["room_version"] = skewed(["10", "11", "9"])
    body["creation_content"] = skewed(
        [{}, {"m.federate": False}, {"type": "m.space"}, {"type": "test.example.board"}]
    )
    if chance(0.85):
        body["name"] = words(3).title()
    if chance(0.5):
        body["topic"] = words(8)
    if public and chance(0.7):
        body |= {"visibility": "public", "room_alias_name": f"room{next(numbers)}"}
    room = Room(owner("POST", "createRoom", body)["room_id"], owner, public, [owner])
    if chance(0.25):
        room.set("avatar", url=owner.upload())
    if not public and chance(0.4):
        room.set("encryption", algorithm=dice.choice(CIPHERS))
    elif not public and chance(0.6):
        room.set("join_rules", join_rule="knock")
        stranger = dice.choice([user for user in users if user is not owner])
        stranger("POST", f"knock/{room.id}")
    return room


def enter(room: Room) -> None:
    user = skewed(users)
    if user in room.members + room.banned + room.invited:
        return
    if not room.public or chance(0.15):
        room.owner("POST", f"rooms/{room.id}/invite", {"user_id": user.id})
        if chance(0.3):
            room.invited.append(user)
            return
    user("POST", f"join/{room.id}")
    room.members.append(user)


def depart(room: Room) -> None:
    if len(room.members) < 2:
        return
    user = room.members.pop(dice.randrange(1, len(room.members)))
    how = skewed(["leave", "ban", "kick"])
    if how == "leave":
        user("POST", f"rooms/{room.id}/leave")
        if chance(0.4):
            user("POST", f"rooms/{room.id}/forget")
        return
    room.owner("POST", f"rooms/{room.id}/{how}", {"user_id": user.id})
    if how == "ban":
        room.banned.append(user)


def write(room: Room) -> None:
    user, content = skewed(room.members), {"msgtype": "m.text", "body": words(12)}
    if room.messages and chance(0.4):
        root = skewed(room.messages)[0]
        content["m.relates_to"] = {"rel_type": "m.thread", "event_id": root}
        room.send(user, "m.room.message", content)
        return
    if chance(0.12):
        content |= {"msgtype": "m.file", "url": user.upload()}
    elif chance(0.15):
        content["m.mentions"] = {"user_ids": [dice.choice(room.members).id]}
    room.messages.append((room.send(user, "m.room.message", content), user))


def respond(room: Room) -> None:
    """Reacts to a message, edits it or deletes it."""
    if not room.messages:
        return
    event, author = message = dice.choice(room.messages)
    if author not in room.members or chance(0.4):
        key = f"{dice.choice(WORDS)}{next(numbers)}"  # the same reaction twice is refused
        relation = {"rel_type": "m.annotation", "event_id": event, "key": key}
        room.send(skewed(room.members), "m.reaction", {"m.relates_to": relation})
    elif chance(0.3):
        text = {"msgtype": "m.text", "body": words(12)}
        relation = {"rel_type": "m.replace", "event_id": event}
        room.send(
            author, "m.room.message", text | {"m.new_content": text, "m.relates_to": relation}
        )
    else:
        author("PUT", f"rooms/{room.id}/redact/{event}/{next(numbers)}")
        room.messages.remove(message)


def read(room: Room) -> None:
    if not room.messages:
        return
    user, event = dice.choice(room.members), room.messages[-1][0]
    user("POST", f"rooms/{room.id}/read_markers", {"m.read": event, "m.fully_read": event})
    if chance(0.2):
        user("PUT", f"user/{user.id}/rooms/{room.id}/tags/m.favourite")
    if chance(0.5):
        user("POST", f"rooms/{room.id}/report/{event}", {"reason": words(4)})


def adjust(room: Room) -> None:
    if chance(0.35):
        room.set("name", name=words(3).title())
    elif chance(0.5):
        room.set("topic", topic=words(8))
    elif chance(0.4):
        room.set("guest_access", guest_access="forbidden")
    else:
        visibility = dice.choice(["world_readable", "invited", "joined"])
        room.set("history_visibility", history_visibility=visibility)


with homeserver():
    users = [User(f"user{number:03}") for number in range(1, 41)]
    dice.shuffle(users)
    for person in users:
        if chance(0.6):
            person.rename()
        if chance(0.4):
            person("PUT", f"profile/{person.id}/avatar_url", {"avatar_url": person.upload()})
        if chance(0.3):
            login = {"type": "m.login.password", "password": person.name}
            login["identifier"] = {"type": "m.id.user", "user": person.name}
            call("", "POST", "login", login)
    rooms: list[Room] = []
    for step in range(900):
        if step % 10 == 0 and len(rooms) < 34:
            rooms.append(open_room(skewed(users)))
        (action,) = dice.choices(
            [enter, depart, write, respond, read, adjust], [28, 6, 34, 14, 14, 4]
        )
        action(skewed(rooms))
        if step % 120 == 119:
            dice.choice(users).rename()
    for old in rooms[-3:]:
        old.owner("POST", f"rooms/{old.id}/upgrade", {"new_version": "11"})
    until("summing notifications", lambda: holds("select exists (select from event_push_summary)"))
    # The statistics and the directory of users follow the rooms' changes in the background.
    for table in ("stats_incremental_position", "user_directory_stream_pos"):
        behind = (
            f"select from current_state_delta_stream d, {table} p where d.stream_id > p.stream_id"
        )
        until(table, lambda behind=behind: holds(f"select not exists ({behind})"))
