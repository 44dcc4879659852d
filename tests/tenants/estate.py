"""The shop, once in each of several schemas."""

from tests.declared.shop import COUNT, LIKES, Shop

__all__ = ["BY_HAND", "COUNT", "OWNERS", "WATCHED", "Estate"]

WATCHED = COUNT | {"watch": {"likes": "post_id"}, "every": "1h", "causes": True}
OWNERS = {"table": "posts"}
BY_HAND = {
    "name": "counts",
    "table": "posts",
    "check": "select id as owner from page p"
    " where likes_count <> (select count(*) from likes where post_id = p.id)",
}


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


class Estate(Shop):
    async def add(self, *schemas, wrong=(2,)):
        """Three posts with a like each. Those in `wrong` say that they have 9."""
        for schema in schemas:
            await self.db.execute(f"""
                begin;
                create schema if not exists {quoted(schema)};
                set local search_path = {quoted(schema)};
                {LIKES}
                insert into posts
                select n, case when n = any (array{[*wrong]}::integer[]) then 9 else 1 end
                from generate_series(1, 3) n;
                insert into likes (post_id) values (1), (2), (3);
                commit
            """)

    async def start(self, *entries, **keys):
        self.declare(*entries, **{"schemas": "t_*", **keys})
        return await self("install")

    async def counts(self, schema):
        return await self.db.column(f"select likes_count from {quoted(schema)}.posts order by id")

    async def right(self, *schemas):
        wrong = """
            select from {0}.posts p
            where likes_count <> (select count(*) from {0}.likes where post_id = p.id)
        """
        return not any([await self.db.fetch(wrong.format(quoted(schema))) for schema in schemas])
