"""Playlists, whose tracks have positions."""

RANK = "row_number() over (partition by list_id order by place, id)"
PLACES = {
    "table": "tracks",
    "together": "list_id",
    "query": f"select id, list_id, {RANK} as place from tracks",
}
ROWS = "select id, list_id, place from tracks order by id"
ORDER = "select list_id, array_agg(id order by place, id) from tracks group by 1 order by 1"


def playlists(lists, tracks, index="create index on tracks (list_id, place)"):
    """The ids are in no order, so that a page of ids would have a part of every list."""
    return f"""
        create table lists (id integer primary key);
        create table tracks (
            id serial primary key, list_id integer references lists, place integer not null
        );
        {index};
        insert into lists select generate_series(1, {lists});
        insert into tracks (list_id, place)
        select l, p from generate_series(1, {lists}) l, generate_series(1, {tracks}) p
        order by md5(l || ' ' || p);
        analyze;
    """


def gap(lists="true"):
    return f"delete from tracks where place = 2 and {lists};"
