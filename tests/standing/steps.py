from scanner.lanes.source import SourceLane
from tests.declared.shop import COUNT, LIKES

RESTING = COUNT | {"every": "1h"}
TITLED = RESTING | {"columns": COUNT["columns"] | {"title": "'post ' || id"}}
WRONG = "select count(*) from posts where likes_count is distinct from 0"


def posts(count, wrong="false"):
    return f"""{LIKES}
        insert into posts select id, case when {wrong} then 9 else 0 end
        from generate_series(1, {count}) id;
    """


async def sources(shop):
    return {source["source"]: source for source in (await shop.status())["sources"]}


async def standing(shop, name="posts"):
    source = (await sources(shop))[name]
    return source["standing"], source["standing_reason"]


async def daemon_page(engine, size=50, now=None, preempts_before=None):
    """As a daemon runs it: with rests, and leaving another definition's sweep alone."""
    lane = SourceLane(engine.database, engine.binding, auto=True, preempts_before=preempts_before)
    return await lane.page(lambda _: size, now)
