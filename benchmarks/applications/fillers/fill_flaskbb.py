"""Fills FlaskBB and its private messages, through its views and its models."""

import __future__

import os
import random
import sys
import tempfile
import typing
import uuid
from datetime import UTC, datetime, timedelta
from importlib.machinery import SourceFileLoader

import typing_extensions
from flask import g
from flask_login import login_user
from sqlalchemy import URL, select
from werkzeug.security import generate_password_hash

dice, id_dice = random.Random(1), random.Random(2)
clock = datetime(2024, 2, 5, 8, tzinfo=UTC)
scratch = tempfile.TemporaryDirectory()
ordinary_code = SourceFileLoader.get_code


def lazily_annotated(loader, name):
    """FlaskBB's annotations name classes that are not imported, which only Python 3.14 allows."""
    if not name.startswith(
        ("flaskbb", "conversations", "flask_allows2", "flask_babel", "flask_themes")
    ):
        return ordinary_code(loader, name)
    flags = __future__.annotations.compiler_flag
    return compile(loader.get_data(loader.path), loader.path, "exec", flags)


class Clock(datetime):
    @classmethod
    def now(cls, tz=None):
        """No two readings are equal, as with a real clock."""
        global clock
        clock += timedelta(microseconds=1237)
        return clock


if sys.version_info < (3, 14):
    SourceFileLoader.get_code = lazily_annotated
    typing.override = typing_extensions.override
uuid.uuid4 = lambda: uuid.UUID(int=id_dice.getrandbits(128), version=4)
os.environ["PGOPTIONS"] = "-c synchronous_commit=off"

from conversations.models import Conversation  # noqa: E402
from flaskbb import create_app  # noqa: E402
from flaskbb.extensions import db  # noqa: E402
from flaskbb.forum.models import Category, Forum, ForumsRead, Post, Report, Topic  # noqa: E402
from flaskbb.plugins.models import PluginRegistry  # noqa: E402
from flaskbb.user import models as user_models  # noqa: E402
from flaskbb.user.models import Group, User  # noqa: E402
from flaskbb.utils import helpers, populate  # noqa: E402

helpers.datetime = Clock
user_models.generate_password_hash = lambda text: generate_password_hash(text, "pbkdf2:sha256:10")


class Settings:
    SQLALCHEMY_DATABASE_URI = URL.create("postgresql", database=os.environ["PGDATABASE"])
    TESTING = True  # no mail is sent, and no search index is kept
    WTF_CSRF_ENABLED = False
    RATELIMIT_ENABLED = False
    USE_DEFAULT_LOGGING = False
    WHOOSHEE_MEMORY_STORAGE = True
    CACHE_TYPE = "NullCache"
    CELERY_CONFIG: typing.ClassVar = {
        "broker_url": "memory://",
        "result_backend": "cache+memory://",
    }


AREAS = ("Vegetables", "Orchard", "Flowers", "Bees", "Poultry", "Workshop", "Kitchen", "Woodland")
BOARDS = ("questions", "diaries", "swaps", "pictures", "tools", "meetings", "beginners")
THINGS = ("leeks", "a cold frame", "plum trees", "compost", "a swarm", "clay soil", "old hens")
ANGLES = ("Trouble with", "Getting started with", "Notes on", "Who knows about", "A year of")
LINES = (
    *("Mine did the same last spring.", "Try it on the south side.", "Thanks, that worked."),
    *("How deep did you go?", "The frost took half of it.", "I have some to spare."),
    *("Give it another fortnight.", "Pictures will follow.", "Less water, more patience."),
)
PLACES = ("Coast", "Fens", "Uplands", "Valley", "Town", None, None)
members, staff, forums, topics = [], [], [], []  # ids, the busiest first


def wait(minutes):
    global clock
    clock += timedelta(minutes=dice.expovariate(1 / minutes))


def chance(share):
    return dice.random() < share


def skewed(items, power=2.2):
    return items[int(len(items) * dice.random() ** power)]


def text():
    return " ".join(dice.sample(LINES, dice.randint(1, 4)))


def title():
    return f"{dice.choice(ANGLES)} {dice.choice(THINGS)} ({dice.randint(1, 400)})"


def rows(model, *conditions):
    return db.session.scalars(select(model).where(*conditions).order_by(model.id)).unique().all()


def member():
    return db.session.get(User, skewed(members))


def moderator():
    return db.session.get(User, skewed(staff))


def some_topic():
    return db.session.get(Topic, skewed(topics, 3))


def replies(topic, hidden=False):
    return rows(
        Post, Post.topic_id == topic.id, Post.id != topic.first_post_id, Post.hidden == hidden
    )


def submit(user, path, **form):
    """Posts a form as this user."""
    for name in list(g):
        g.pop(name)
    with app.test_request_context(path, method="POST", data=form):
        login_user(user)
        response = app.full_dispatch_request()
    assert response.status_code == 302, (path, response.status)


def tracking():
    return {"track_topic": "y"} if chance(0.2) else {}


def sign_up(group="member"):
    name = f"{dice.choice(('fern', 'moss', 'wren', 'sloe', 'reed'))}{next(numbers)}"
    user = populate.create_user(name, "only-a-benchmark", f"{name}@example.com", group)
    user.location = dice.choice(PLACES)
    user.signature = dice.choice(LINES) if chance(0.3) else None
    user.save()
    members.insert(dice.randint(len(members) // 4, len(members)), user.id)
    return user


def install():
    populate.create_latest_db()
    populate.create_default_groups()
    populate.create_default_settings()
    PluginRegistry(name="conversations").save()
    staff.extend(sign_up("admin").id for _ in range(4))
    wardens = [sign_up("mod") for _ in range(8)]
    for _ in range(30):
        wait(120)
        user = sign_up()
        if chance(0.15):
            user.secondary_groups.extend(rows(Group, Group.mod))
            user.save()
    for place, area in enumerate(AREAS, 1):
        category = Category(title=area, description=text(), position=place).save()
        for position, board in enumerate(dice.sample(BOARDS, dice.randint(3, 7)), 1):
            forum = Forum(title=f"{area}: {board}", description=text(), position=position)
            forum.category_id, forum.show_moderators = category.id, chance(0.4)
            forum.save()
            forum.moderators = dice.sample(wardens, dice.randint(0, 2))
            forums.append(forum.save().id)
    dice.shuffle(forums)


def start_topic(user=None, forum=None):
    forum = forum or db.session.get(Forum, skewed(forums, 1.8))
    topic = Topic(title=title(), content=text()).save(user=user or member(), forum=forum)
    topics.insert(dice.randint(0, min(len(topics), 12)), topic.id)
    return topic


def reply():
    topic = some_topic()
    if not topic.locked:
        user = topic.user if topic.user_id in members and chance(0.2) else member()
        submit(user, f"/topic/{topic.id}/post/new", content=text(), **tracking())


def read():
    topic, user = some_topic(), member()
    topic.views += dice.randint(1, 9)  # guests read it too
    topic.save()
    topic.update_read(user, topic.forum, ForumsRead.get_for_user(user.id, topic.forum_id))


def mark_read():
    submit(member(), f"/{skewed(forums)}/markread")


def edit():
    topic = some_topic()
    post = dice.choice([topic.first_post, *replies(topic)])
    own = post.user_id in members and not topic.locked and chance(0.7)
    user = post.user if own else moderator()
    if post.is_first_post():
        name = title() if chance(0.6) else topic.title
        submit(user, f"/topic/{topic.id}/edit", title=name, content=text())
    else:
        submit(user, f"/post/{post.id}/edit", content=text(), **tracking())


def report():
    topic = some_topic()
    post = dice.choice([topic.first_post, *replies(topic)])
    Report(reason=dice.choice(("Spam", "Rude", "Wrong board"))).save(post=post, user=member())
    if chance(0.7):
        oldest = rows(Report, Report.zapped.is_(None))[0]
        submit(moderator(), f"/admin/reports/{oldest.id}/markread")


def follow_up(forum, topic=None):
    """Moderation can leave a wrong last post until the next one, so a moderator then writes it."""
    db.session.commit()
    if topic and topic.last_post != [topic.first_post, *replies(topic)][-1]:
        submit(moderator(), f"/topic/{topic.id}/post/new", content="This thread has been tidied.")
    shown = rows(Post, Post.topic.has(forum_id=forum.id), ~Post.hidden)
    expected = (shown[-1].id, shown[-1].user_id, shown[-1].username) if shown else (None,) * 3
    if (forum.last_post_id, forum.last_post_user_id, forum.last_post_username) != expected:
        start_topic(moderator(), forum)


def moderate_post():
    topic = some_topic()
    action = dice.choice(("delete", "delete", "hide", "hide", "hide", "unhide", "unhide"))
    if action == "unhide" and (hidden := rows(Post, Post.hidden, Post.topic.has(hidden=False))):
        topic = dice.choice(hidden).topic
    if posts := replies(topic, hidden=action == "unhide"):
        post = dice.choice(posts)
        if action == "delete":
            if post != topic.last_post:  # or a foreign key refuses it
                post.delete()
        else:
            submit(moderator(), f"/post/{post.id}/{action}")
        follow_up(topic.forum, topic)


def flag_topic():
    topic = db.session.get(Topic, dice.choice(topics))
    action = dice.choice(("lock", "lock", "unlock", "highlight", "trivialize"))
    submit(moderator(), f"/topic/{topic.id}/{action}")


def move_topic():
    topic, target = some_topic(), db.session.get(Forum, skewed(forums, 1.3))
    source = topic.forum
    target.move_topics_to([topic])
    follow_up(source)
    follow_up(target)


def delete_topic():
    topic = db.session.get(Topic, dice.choice(topics))
    forum = topic.forum
    if topic.last_post_id != forum.last_post_id:  # or a foreign key refuses it
        topics.remove(topic.id)
        topic.delete()
        follow_up(forum)


def hide_topic():
    """Only one without replies: FlaskBB's recounts disagree about a hidden topic's replies."""
    if chance(0.2) and (hidden := rows(Topic, Topic.hidden)):
        topic = dice.choice(hidden)
        submit(moderator(), f"/topic/{topic.id}/unhide")
        topics.append(topic.id)
    else:
        unanswered = rows(Topic, ~Topic.hidden, Topic.post_count == 1)
        if not (unanswered := [each for each in unanswered if not replies(each, hidden=True)]):
            return
        topic = dice.choice(unanswered)
        submit(moderator(), f"/topic/{topic.id}/hide")
        topics.remove(topic.id)
    follow_up(topic.forum)


def write_privately():
    sender, receiver = member(), db.session.get(User, dice.choice(members))
    if sender != receiver:
        button = {"save_message" if chance(0.1) else "send_message": "y"}
        form = {"to_user": receiver.username, "subject": title(), "message": text(), **button}
        submit(sender, "/conversations/new", **form)


def use_mailbox():
    present = (Conversation.from_user_id.in_(members), Conversation.to_user_id.in_(members))
    ids = db.session.scalars(select(Conversation.id).where(*present)).all()
    if not ids:
        return
    letter = db.session.get(Conversation, skewed(sorted(ids, reverse=True)))
    path, user = f"/conversations/{letter.id}", letter.user
    if letter.draft:
        form = {"to_user": letter.to_user.username, "subject": letter.subject, "message": text()}
        submit(user, f"{path}/edit", send_message="y", **form)
    elif letter.trash:
        submit(user, f"{path}/{dice.choice(('delete', 'restore'))}")
    elif chance(0.15):
        submit(user, f"{path}/move")
    else:
        letter.unread = False
        letter.save()
        if len(rows(Conversation, Conversation.user_id == user.id)) < 45:  # the quota is 50
            submit(user, f"{path}/view", message=text())


def manage_member():
    """Nobody is deleted, which fails in this version."""
    user = db.session.get(User, dice.choice(members[len(members) // 3 :]))
    if user.id in staff or user.primary_group.mod:
        return
    if chance(0.6):
        user.username = f"gardener{next(numbers)}"
        user.save()
    else:
        members.remove(user.id)
        submit(moderator(), f"/admin/users/{user.id}/ban")


ACTIONS = {
    reply: 1900,
    read: 1100,
    start_topic: 340,
    sign_up: 130,
    edit: 170,
    mark_read: 70,
    report: 60,
    moderate_post: 150,
    flag_topic: 50,
    move_topic: 40,
    delete_topic: 20,
    hide_topic: 30,
    write_privately: 120,
    use_mailbox: 220,
    manage_member: 20,
}
numbers = iter(range(1, 10_000))
app = create_app(Settings, scratch.name)
with app.app_context():
    install()
    for _ in range(20):
        wait(60)
        start_topic()
for step in dice.choices(list(ACTIONS), list(ACTIONS.values()), k=sum(ACTIONS.values())):
    wait(35)
    with app.app_context():
        step()
