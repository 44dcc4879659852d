import pytest

from scanner.rollout.atomicity import why_not_atomic

OWN = "its own BEGIN, COMMIT or ROLLBACK"
BODY = "create function f(int) returns int begin atomic select case when true then $1 end; end;"


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("select 1;\n-- tidy\n/* a /* b */ c */ VACUUM(analyze) t", "VACUUM"),
        ("\ufeffcreate unique\nindex concurrently i on t (a);", "CREATE INDEX CONCURRENTLY"),
        ("drop index concurrently i", "DROP INDEX CONCURRENTLY"),
        ("reindex (verbose) table concurrently t", "REINDEX CONCURRENTLY"),
        ("cluster t; select 1", "CLUSTER"),
        ("alter system reset all", "ALTER SYSTEM"),
        ("-- pg-delta: transaction=false\r\nselect 1", "transaction=false"),
        ("select 'a\\'; commit; select ''", OWN),
        ("start transaction; select 1", OWN),
        ("rollback work", OWN),
        (f"{BODY} end", OWN),
        (BODY, None),
        ("savepoint a; rollback to a; rollback work to savepoint a", None),
        ("do $x$ begin perform $$;$$; end $x$; -- ; commit", None),
        ("select '; vacuum', e'\\'; commit', 1 as \"; end\" /* /* */ ; commit */", None),
        ("create temp table t (a int) on commit drop; reindex table t", None),
        ("refresh materialized view concurrently v", None),
        ("select 'unclosed /*", None),
        ("", None),
    ],
)
def test_what_breaks_a_file_s_transaction(text, reason):
    assert why_not_atomic(text.encode()) == reason
