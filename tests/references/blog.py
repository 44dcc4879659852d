"""Posts, and comments of which the second and the third are orphans."""

from urllib.parse import urlsplit

BLOG = """
create table posts (id integer primary key, deleted_at timestamptz);
create table comments (id integer primary key, post_id integer, body text);
create index on comments (post_id);
insert into posts values (1), (2);
insert into comments values (1, 1, 'a'), (2, 7, 'b'), (3, 8, 'c'), (4, null, 'd');
"""
REPORT = {"table": "comments", "column": "post_id", "to": "posts"}
DELETE = REPORT | {"orphans": "delete", "careful": False}
NULLIFY = DELETE | {"orphans": "nullify"}
IDS = "select id from comments order by id"
EVERYTHING = "select * from comments order by id"
FOREIGN = """
create schema elsewhere;
alter table posts set schema elsewhere;
create extension postgres_fdw;
do $$ begin
    execute format(
        'create server other foreign data wrapper postgres_fdw '
        'options (host %L, port %L, dbname %L)',
        '127.0.0.1', current_setting('port'), current_database()
    );
end $$;
create foreign table posts (id integer, deleted_at timestamptz) server other
options (schema_name 'elsewhere', table_name 'posts');
"""


async def move_posts_elsewhere(db):
    """They are in this same database, reached through postgres_fdw."""
    url = urlsplit(db.url)
    await db.execute(FOREIGN)
    await db.execute(
        "create user mapping for current_user server other "
        f"options (user '{url.username}', password '{url.password}')"
    )
