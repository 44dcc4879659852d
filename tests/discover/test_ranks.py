"""Ranks that follow from another number, as on a leaderboard."""

import pytest

from tests.discover.steps import audited_when_taken_up, by_name, equal, only_claim

RESULTS = """
    create table races (id integer primary key);
    insert into races select generate_series(1, {races});
    create table results (
        id integer primary key, race_id integer not null references races,
        points integer, seconds numeric(8, 1) not null, place integer
    );
    insert into results
    select n, 1 + n % {races}, nullif(abs(hashint4(n)) % 40, 0), abs(hashint4(-n)) % 9000 / 10.0
    from generate_series(1, {races} * 15) n;
    create index on results (race_id);
    update results set place = ranked.place
    from (select id, {rank} as place from results where points is not null or {all}) ranked
    where ranked.id = results.id;
    analyze
"""


async def results(db, rank, races=12):
    await db.execute(RESULTS.format(rank=rank, races=races, all="points" not in rank))


@pytest.mark.parametrize(
    ("rank", "races"),
    [
        ("rank() over (order by points desc)", 12),
        ("dense_rank() over (order by points desc)", 12),
        ("rank() over (partition by race_id order by seconds)", 12),
        ("rank() over (partition by race_id order by points desc)", 200),
    ],
)
async def test_a_rank_follows_its_number(db, scanner, rank, races):
    await results(db, rank, races)
    claim = await only_claim(db, scanner, "public.results.place")
    assert (claim["confidence"], claim["differed"]) == ("possible", 0)
    within = f"case when {claim.get('where', 'true')} then ({claim['formula']}) end"
    assert await equal(db, claim | {"formula": within}, "place")


async def test_audit_lists_two_rows_that_have_changed_places(db, scanner):
    await results(db, "rank() over (partition by race_id order by seconds)")
    swapped = await db.fetch(
        "update results set place = 3 - place where race_id = 4 and place < 3 returning id"
    )
    await scanner("discover", "-o", "found.toml")
    named = {int(key["id"]) for key in await audited_when_taken_up(scanner)}
    assert named == {row["id"] for row in swapped} and len(named) == 2


async def test_a_place_that_only_goes_with_a_number_is_no_rank(db, scanner):
    await results(db, "seconds::integer / 50 + id % 3")
    assert by_name(await scanner("discover", "--json")) == {}
