import pytest

from tests.support.forum import write_profile

COUNT = "select count(*) from posts where member_id = members.id"
ENTRY = {"table": "members", "columns": {"post_count": COUNT}, "max_findings": "off"}


def declared(folder, *entries, **changes):
    """A profile with only declared entries: by default, the members' post count."""
    nothing = dict.fromkeys(("owners", "sources", "repair", "rollover"))
    return write_profile(folder, **nothing | {"derived": list(entries or [ENTRY])} | changes)


async def connections(db):
    return await db.column(
        "select state from pg_stat_activity"
        " where datname = current_database() and application_name = 'scanner'"
    )


@pytest.fixture(autouse=True)
def _away_from_the_developers_env_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
