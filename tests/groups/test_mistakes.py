"""A formula that would reorder lists is refused, and so is a `together` that can't work."""

import pytest

from tests.groups.steps import PLACES, RANK, ROWS, gap, playlists

SCHEMA = (
    playlists(3, 5)
    + gap()
    + "alter table tracks add title text, add extra json, add code text unique;"
)
RANKED = f"select id, {RANK} as place from tracks"
RANKINGS = {
    "window": {"query": RANKED},
    "view": {"query": "select id, place from ranked"},
    "through a CTE": {
        "query": "with t as materialized (select id, list_id, array[place, id] as path from tracks)"
        " select id, rank() over (partition by list_id order by path) as place from t"
    },
    "counting": {
        "columns": {
            "place": "select count(*) from tracks t"
            " where t.list_id = tracks.list_id and t.place <= tracks.place"
        }
    },
    "array": {
        "query": "select id, n as place from (select array_agg(id order by place) as ids"
        " from tracks group by list_id) l, unnest(ids) with ordinality t (id, n)"
    },
}
HARMLESS = {
    "only reported": {"query": RANKED, "action": "report"},
    "by another column": {"query": RANKED.replace("by place, id", "by id")},
    "a floor": {"columns": {"place": "case when place < 1 then 1 else place end"}},
    "its neighbour": {
        "query": "select id, coalesce(lag(place) over (order by id), 0) + 1 as place from tracks"
    },
}


@pytest.mark.parametrize("form", RANKINGS)
async def test_ranking_by_a_written_column_is_refused_before_any_write(shop, form):
    await shop.open(f"{SCHEMA} create view ranked as {RANKED}", PLACES)
    rows = await shop.rows(ROWS)
    shop.declare({"table": "tracks", **RANKINGS[form]})
    for command in ("install", "sweep", "doctor"):
        done = await shop(command, code=None)
        assert done.code and "ranks rows by place" in done.stdout + done.stderr, done
        assert 'add together = "list_id"' in done.stdout + done.stderr
    assert await shop.rows(ROWS) == rows


@pytest.mark.parametrize("form", HARMLESS)
async def test_other_formulas_are_not_refused(shop, form):
    await shop.db.execute(SCHEMA)
    shop.declare({"table": "tracks", **HARMLESS[form]})
    assert "Registered" in (await shop("install")).stdout


async def test_a_plan_does_not_get_around_the_refusal(shop):
    await shop.open(SCHEMA, {"table": "tracks", "query": RANKED, "action": "report"})
    done = await shop("plan", "-o", "plan.jsonl")
    assert "ranks rows by place" in done.stdout and "has no rows" in done.stdout


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"together": "list"}, "together: public.tracks has no column list; did you mean list_id?"),
        ({"query": RANKED}, "together: the query must return list_id"),
        ({"together": []}, "together: Value should have at least 1 item"),
        ({"together": "extra", "query": "select id, extra from tracks"}, "together: could not"),
        ({"key": "code", "query": "select code, list_id from tracks"}, "allows NULL, so a group"),
        ({"also": {"list_id": "1"}}, "also.list_id: is in `together`, which is never written"),
        (
            {"query": "select id, list_id, rank() over (order by place) as place from tracks"},
            "together: the formula ranks rows across groups: PARTITION BY list_id",
        ),
    ],
)
async def test_a_mistake_names_its_key(shop, keys, message):
    await shop.db.execute(SCHEMA)
    shop.declare(PLACES | keys)
    assert message in (await shop("install", code=2)).stderr


async def test_doctor_names_the_index_that_groups_need(shop):
    await shop.open(playlists(3, 5, index="select"), PLACES | {"together": "LIST_ID"}, careful=True)
    statement = "CREATE INDEX CONCURRENTLY ON public.tracks (list_id);"
    assert statement in (await shop("doctor", code=1)).stdout
    await shop.db.execute(statement)
    assert "no problems" in (await shop("doctor")).stdout
