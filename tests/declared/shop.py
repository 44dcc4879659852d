"""The command line, on a schema and a declared profile that each test gives."""

from tests.support.forum import _toml

LIKES = """
create table posts (id integer primary key, likes_count integer, title text);
create table likes (id serial primary key, post_id integer);
create index on likes (post_id);
"""
COUNT = {
    "table": "posts",
    "columns": {"likes_count": "select count(*) from likes where post_id = posts.id"},
}
SALES = """
create table sales (shop_id integer not null, day date not null, cents bigint not null);
create index on sales (shop_id, day);
create table daily (
    shop_id integer, day date, cents bigint not null, note text, primary key (shop_id, day)
);
"""
DAILY = {
    "table": "daily",
    "query": "select shop_id, day, sum(cents) as cents from sales group by shop_id, day",
    "missing": "insert",
    "extra": "delete",
}


def write_profile(path, *entries, **keys):
    document = {"name": "shop", "derived": list(entries), **keys}
    path.write_text("".join(f"{key} = {_toml(value)}\n" for key, value in document.items()))
    return path


class Shop:
    def __init__(self, db, cli):
        self.db, self.cli, self.path = db, cli, cli.folder / "shop.toml"
        cli.use(database_url=db.url, profile=self.path)

    def declare(self, *entries, **keys):
        return write_profile(self.path, *entries, **keys)

    async def open(self, schema, *entries, **keys):
        await self.db.execute(schema)
        self.declare(*entries, **keys)
        await self.cli("install")

    async def __call__(self, *arguments, **options):
        return await self.cli(*arguments, **options)

    async def findings(self, *arguments):
        done = await self("audit", "--json", *arguments, code=None)
        assert done.code == bool(done.lines), done
        return done.lines

    async def history(self, *arguments):
        return (await self("history", "--json", *arguments)).lines

    async def status(self):
        return (await self("status", "--json")).json["profiles"][0]

    async def rows(self, query):
        return list(map(tuple, await self.db.fetch(query)))

    async def hold(self, statement):
        other = await self.db.connect()
        await other.execute(f"begin; {statement}")
        return other
