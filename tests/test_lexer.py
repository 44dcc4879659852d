"""The one reading of SQL's quotes and comments, and the names that are found through it."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scanner.db.lexer import Kind, pieces, words_of
from scanner.profile.names import names_in
from scanner.profile.scripts import created_by

STRINGS = [
    "'it''s -- /*'",
    "'a\\'",
    "E'it\\'s -- \\\\'",
    "E'a' -- it's\n  'b\\' --'",
    "$$ -- ' $$",
    "$a$ $$ /* $b$ $a$",
    '$€$"$€$',
    "U&'\\0041'",
    "/* /* ' */ -- */ 'a'",
]


@pytest.mark.parametrize("string", STRINGS)
async def test_a_string_ends_where_postgresql_ends_it(db, string):
    text = f'select {string} as "a\'--""", 1 as A$$, 2 as e'
    assert list((await db.fetch(text))[0].keys()) == ["a'--\"", "a$$", "e"]
    words = list(words_of(text))
    assert words[words.index("as") :] == [
        "as",
        '"a\'--"""',
        ",",
        "1",
        "as",
        "a$$",
        ",",
        "2",
        "as",
        "e",
    ]


@pytest.mark.parametrize(
    ("rest", "kind"),
    [
        ("'a''", Kind.STRING),
        ("E'a\\'", Kind.STRING),
        ("$a$ $$ $a", Kind.STRING),
        ('"a""', Kind.QUOTED_NAME),
        ("/* /* */", Kind.COMMENT),
        ("/*/", Kind.COMMENT),
    ],
)
def test_what_is_never_closed_runs_to_the_end(rest, kind):
    *_, last = pieces(f"select {rest}")
    assert (last.kind, last.text, last.closed) == (kind, rest, False)


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.sampled_from([*"'\"\\$\n e€1", "$$", "$a$", "--", "/*", "*/"])).map("".join))
def test_the_pieces_are_the_whole_text(text):
    found = list(pieces(text))
    assert "".join(piece.text for piece in found) == text
    assert all(text[piece.start : piece.end] == piece.text for piece in found)


@pytest.mark.parametrize(
    "text",
    [
        'select 1 from"likes"l',
        "select $$Likes$$::regclass",
        "execute E'select 1 -- all\\nfrom\\nlikes'",
        "do $f$ begin execute $q$select '--' from likes$q$; end $f$",
    ],
)
def test_a_name_is_found_in_code_and_in_strings(text):
    assert "likes" in names_in([text])


def test_a_name_in_a_comment_or_with_a_schema_is_not_found():
    text = "select p.*, (p).b from app.likes -- likes\n/* /* */ likes */"
    assert names_in([text]) == {"select", "p", "from"}


def test_a_script_makes_what_is_outside_its_comments():
    script = """
        select $$--$$; create table a ();
        /* /* */ create table b (); */
        do $$ begin -- create table c ();
            create table d (); end $$
    """
    assert created_by(script) == ["table a", "table d"]
