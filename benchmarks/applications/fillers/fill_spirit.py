"""Fills Spirit through its views: topics, comments, edits, likes, polls and moderation."""

from typing import Any

from common import chance, dice, sign_up, skewed, start, wait
from django.apps import apps
from django.test import Client
from django.urls import include, path, reverse
from spirit.extra.project_template.project_name.settings import base

start(
    INSTALLED_APPS=base.INSTALLED_APPS,
    MIDDLEWARE=base.MIDDLEWARE,
    TEMPLATES=base.TEMPLATES,
    ALLOWED_HOSTS=["testserver"],
    ROOT_URLCONF=__name__,
    ST_RATELIMIT_ENABLE=False,
    ST_SITE_URL="http://testserver/",
    SESSION_COOKIE_AGE=10**9,
)
urlpatterns = [path("", include("spirit.urls"))]
Topic = apps.get_model("spirit_topic.Topic")
Comment = apps.get_model("spirit_comment.Comment")
Poll = apps.get_model("spirit_comment_poll.CommentPoll")
users = sign_up(150)
moderator = users[3]
moderator.st.is_moderator = True
moderator.st.save()
clients = {user: Client() for user in users}
for user, client in clients.items():
    client.force_login(user)


def post(user: Any, view: str, *arguments: int, **form: Any) -> None:
    answer = clients[user].post(reverse(f"spirit:{view}", args=arguments), form)
    assert answer.status_code == 302, (view, answer.status_code)


def start_topic(step: int, categories: list[Any]) -> None:
    text = f"Question {step}"
    if chance(0.25):
        choices = "".join(f"{n}. Choice {n}\n" for n in range(1, dice.randint(3, 6)))
        text += f"\n\n[poll name=poll]\n{choices}[/poll]"
    category = skewed(categories).pk
    post(skewed(users), "topic:publish", title=f"Topic {step}", category=category, comment=text)


def react(step: int, topic: Any) -> None:
    comment = dice.choice(list(topic.comment_set.filter(action=Comment.COMMENT)))
    for user in dice.sample(users, skewed(range(4))):
        if user != comment.user and not comment.comment_likes.filter(user=user).exists():
            post(user, "comment:like:create", comment.pk)
    if chance(0.1) and (like := comment.comment_likes.first()):
        post(like.user, "comment:like:delete", like.pk)
    if chance(0.2) and not comment.is_removed:
        post(
            comment.user, "comment:update", comment.pk, comment=f"{comment.comment}\n\nEdit {step}"
        )
    elif chance(0.08):
        post(moderator, "comment:delete", comment.pk)
    elif chance(0.1):
        post(moderator, f"topic:moderate:{dice.choice(('pin', 'pin', 'unpin', 'lock'))}", topic.pk)
    for poll in Poll.objects.filter(comment__topic=topic):
        for _ in range(dice.randrange(4)):
            choice = skewed(list(poll.poll_choices.all()))
            post(skewed(users[:40]), "comment:poll:vote", poll.pk, choices=choice.pk)


def main() -> None:
    Category = apps.get_model("spirit_category.Category")
    categories = [Category.objects.create(title=f"Category {n}") for n in range(12)]
    for step in range(1300):
        wait(5)
        if step < 10 or chance(0.18):
            start_topic(step, categories)
            continue
        topic = skewed(list(Topic.objects.filter(is_closed=False).order_by("-pk")))
        post(skewed(users), "comment:publish", topic.pk, comment=f"Answer {step}")
        for _ in range(dice.randrange(4)):
            topic.increase_view_count()
        react(step, topic)


main()
