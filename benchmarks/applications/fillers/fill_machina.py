"""Fills django-machina: forums, topics, moderated posts, views and polls."""

from typing import Any

from common import chance, dice, sign_up, skewed, start, wait
from django.apps import apps

_PARTS = (
    *("forum", "forum_conversation", "forum_conversation.forum_attachments"),
    *("forum_conversation.forum_polls", "forum_feeds", "forum_moderation", "forum_search"),
    *("forum_tracking", "forum_member", "forum_permission"),
)
start(
    INSTALLED_APPS=[
        *(f"django.contrib.{name}" for name in ("auth", "contenttypes", "sessions")),
        *("mptt", "haystack", "widget_tweaks", "machina"),
        *(f"machina.apps.{name}" for name in _PARTS),
    ],
    CACHES={
        name: {"BACKEND": "django.core.cache.backends.locmem.LocMemCache"}
        for name in ("default", "machina_attachments")
    },
)
Forum = apps.get_model("forum.Forum")
Topic = apps.get_model("forum_conversation.Topic")
Post = apps.get_model("forum_conversation.Post")
Poll = apps.get_model("forum_polls.TopicPoll")
users: list[Any] = []
forums: list[int] = []


def make_forums() -> list[int]:
    forums = []
    for number in range(8):
        category = Forum.objects.create(name=f"Category {number}", type=Forum.FORUM_CAT)
        parents = [category.pk]
        for child in range(dice.randint(4, 11)):
            parent = Forum.objects.get(pk=skewed(parents))
            name = f"Forum {number}.{child}"
            parents.append(Forum.objects.create(name=name, type=Forum.FORUM_POST, parent=parent).pk)
        forums += parents[1:]
    dice.shuffle(forums)
    return forums


def start_topic(subject: str) -> Any:
    user = skewed(users)
    topic = Topic.objects.create(
        forum_id=skewed(forums),
        poster=user,
        subject=subject,
        type=dice.choices(range(3), (90, 7, 3))[0],
        status=Topic.TOPIC_UNLOCKED,
    )
    Post.objects.create(
        topic=topic, poster=user, subject=subject, content="Question", approved=chance(0.92)
    )
    if chance(0.15):
        poll = Poll.objects.create(topic=topic, question=f"Poll on {subject}")
        options = [poll.options.create(text=f"Option {n}") for n in range(dice.randint(2, 5))]
        for voter in dice.sample(users, dice.randint(0, 20)):
            skewed(options).votes.create(voter=voter)
    return topic


def reply(topic: Any) -> None:
    guest = {"anonymous_key": f"{dice.getrandbits(64):x}", "username": "guest"}
    Post.objects.create(
        topic=topic,
        subject=f"Re: {topic.subject}",
        content=f"Answer {dice.randrange(10_000)}",
        approved=chance(0.87),
        enable_signature=chance(0.8),
        **(guest if chance(0.04) else {"poster": skewed(users)}),
    )


def moderate(topic: Any) -> None:
    post = dice.choice(list(topic.posts.all()))
    if chance(0.25):
        topic.forum = Forum.objects.get(pk=skewed(forums))
        topic.save()
    elif chance(0.1):
        topic.status = Topic.TOPIC_LOCKED
        topic.save()
    elif chance(0.4) and not post.is_topic_head:
        post.delete()
    else:
        post.approved, post.updated_by = True, users[0]
        post.updates_count += 1
        post.save()


def main() -> None:
    from django.contrib.auth.models import AnonymousUser
    from machina.apps.forum_conversation.signals import topic_viewed

    recent: list[int] = []
    for step in range(3200):
        wait(3)
        if step < 10 or chance(0.15):
            recent.insert(0, start_topic(f"Topic {step}").pk)
            continue
        topic = Topic.objects.get(pk=skewed(recent))
        if chance(0.12):
            moderate(topic)
        elif topic.approved and not topic.is_locked:
            reply(topic)
        if chance(0.1):
            topic.subscribers.add(skewed(users))
        for _ in range(dice.randrange(5)):
            viewer = skewed(users) if chance(0.1) else AnonymousUser()
            topic_viewed.send(None, topic=topic, user=viewer, request=None, response=None)


if __name__ == "__main__":
    users += sign_up(300)
    forums += make_forums()
    main()
