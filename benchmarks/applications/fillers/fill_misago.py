"""Fills Misago through its API: threads, replies, edits, likes, polls, follows and moderation."""

from typing import Any

from celery import Celery
from common import chance, dice, skewed, start, wait
from django.apps import apps
from django.core.management import call_command
from django.test import Client
from django.urls import include, path
from misago import settings

Celery(broker="memory://", task_always_eager=True).set_default()
start(
    INSTALLED_APPS=settings.INSTALLED_APPS,
    INSTALLED_PLUGINS=[],
    MIDDLEWARE=[
        "misago.users.middleware.RealIPMiddleware",
        "misago.core.middleware.FrontendContextMiddleware",
        "django.contrib.sessions.middleware.SessionMiddleware",
        "django.contrib.auth.middleware.AuthenticationMiddleware",
        "misago.cache.middleware.cache_versions_middleware",
        "misago.conf.middleware.dynamic_settings_middleware",
        "misago.acl.middleware.user_acl_middleware",
        "misago.users.middleware.OnlineTrackerMiddleware",
    ],
    TEMPLATES=[{"BACKEND": "django.template.backends.django.DjangoTemplates", "APP_DIRS": True}],
    ALLOWED_HOSTS=["testserver"],
    AUTH_USER_MODEL="misago_users.User",
    MISAGO_ADMIN_PATH="",
    MISAGO_SEARCH_CONFIG="simple",
    MISAGO_NOTIFICATIONS_RETRY_DELAY=1,
    ROOT_URLCONF=__name__,
    SESSION_COOKIE_AGE=10**9,
)
urlpatterns = [path("", include("misago.urls", namespace="misago"))]
clients: dict[Any, Any] = {}


def rows(model: str) -> Any:
    return apps.get_model(f"misago_{model}").objects


def call(user: Any, method: str, address: str, body: Any = None) -> Any:
    answer = getattr(clients[user], method)(f"/api/{address}/", body, "application/json")
    assert answer.status_code == 200, (address, answer.status_code, answer.content[:300])
    return answer.json()


def change(user: Any, address: str, name: str, value: Any) -> None:
    call(user, "patch", address, [{"op": "replace", "path": name, "value": value}])


def make_categories() -> list[int]:
    first = rows("categories.Category").get(level=1)
    staff = rows("categories.CategoryRole").get(name="Moderator")
    members = rows("categories.CategoryRole").get(name="Start and reply threads")
    categories = []
    for number in range(40):
        category = rows("categories.Category").model(
            require_threads_approval=number % 4 == 1, require_replies_approval=number % 3 == 1
        )
        category.set_name(f"Category {number}")
        parent = dice.choice(categories[:5]) if number > 10 else first.parent_id
        category.insert_at(rows("categories.Category").get(pk=parent), "last-child", save=True)
        for role, rights in (("Member", members), ("Moderator", staff)):
            rows("categories.RoleCategoryACL").create(
                category=category, role=rows("acl.Role").get(name=role), category_role=rights
            )
        categories.append(category.pk)
    return categories


def make_users() -> list[Any]:
    for number in range(1, 121):
        wait(2)
        user = rows("users.User").create_user(
            f"User{number:03}",
            f"user{number:03}@example.com",
            watch_started_threads=int(chance(0.7)),
            watch_replied_threads=int(chance(0.2)),
        )
        if number <= 3:
            user.roles.add(rows("acl.Role").get(name="Moderator"))
            user.update_acl_key()
            user.save()
        clients[user] = Client()
        clients[user].force_login(user)
    return list(clients)


def start_thread(step: int) -> None:
    user = skewed(users)
    form = {"category": skewed(categories), "title": f"Thread {step}", "post": f"Question {step}"}
    thread = call(user, "post", "threads", form)["id"]
    if chance(0.25):
        choices = [{"label": f"Choice {n}"} for n in range(dice.randint(2, 5))]
        poll = {"question": f"Poll {step}", "length": 0, "allowed_choices": 1, "choices": choices}
        poll = call(dice.choice((user, moderators[0])), "post", f"threads/{thread}/poll", poll)
        if not rows("threads.Thread").get(pk=thread).is_unapproved:
            for voter in dice.sample(users, dice.randrange(12)):
                choice = skewed(poll["choices"])["hash"]
                call(voter, "post", f"threads/{thread}/poll/{poll['id']}/votes", [choice])


def react(step: int, thread: Any) -> None:
    post = dice.choice(list(thread.post_set.filter(is_event=False, is_hidden=False).order_by("pk")))
    address, moderator = f"threads/{thread.pk}/posts/{post.pk}", dice.choice(moderators)
    if post.is_unapproved:
        change(moderator, address, "is-unapproved", False)
        return
    for user in dice.sample(users, skewed(range(4))):
        call(user, "post", f"{address}/read")
        change(user, address, "is-liked", True)
    if chance(0.2):
        editor = post.poster if chance(0.7) else moderator
        call(editor, "put", address, {"post": f"Edited at step {step}"})
    elif chance(0.08) and not post.is_first_post:
        change(moderator, address, "is-hidden", True)
    elif chance(0.06):
        change(moderator, f"threads/{thread.pk}", "weight", int(not thread.weight))


categories, members = make_categories(), make_users()
moderators, users = members[:3], dice.sample(members, len(members))
for _ in range(300):
    follower, followed = dice.choice(users), skewed(users)
    if follower != followed:
        call(follower, "post", f"users/{followed.pk}/follow")
for step in range(900):
    wait(6)
    if step < 10 or chance(0.22):
        start_thread(step)
        continue
    thread = skewed(list(rows("threads.Thread").filter(is_unapproved=False).order_by("-pk")))
    call(skewed(users), "post", f"threads/{thread.pk}/posts", {"post": f"Answer number {step}"})
    react(step, thread)
    if chance(0.05):
        clients[skewed(users)].post("/api/v2/notifications/read-all/")

# Moderation leaves some values to these commands, which a site runs from time to time.
for command in ("synchronizethreads", "synchronizecategories", "synchronizeusers"):
    call_command(command, skip_checks=True)
