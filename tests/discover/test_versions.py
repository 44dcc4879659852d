"""A row's version fits a count of its changes until they are pruned, and must not go back then."""

import pytest

from tests.discover.steps import only_claim

CONTRACTS = """
    create table contracts (id integer primary key, {0} integer not null default 0);
    create table contract_revisions (id serial primary key, contract_id int references contracts);
    create index on contract_revisions (contract_id);
    insert into contracts select n, abs(hashint4(n)) % 7 from generate_series(1, 200) n;
    insert into contract_revisions (contract_id) select id from contracts, generate_series(1, {0});
    analyze;
"""
CONFIDENCE = {
    "version": "possible",
    "lock_version": "possible",
    '"rowVersion"': "possible",
    "revision": "possible",
    "revisions": "sure",
    "revision_count": "sure",
}


@pytest.mark.parametrize("column", CONFIDENCE)
async def test_a_version_is_no_sure_count(db, scanner, column):
    await db.execute(CONTRACTS.format(column))
    claim = await only_claim(db, scanner, f"public.contracts.{column}".replace('"', ""))
    assert "count(*)" in claim["formula"] and claim["confidence"] == CONFIDENCE[column]
