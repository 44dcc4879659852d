"""No value from a statement is kept, and statements that differ only in values are one cause."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scanner.masking import masked, without_ids


@pytest.mark.parametrize(
    ("statement", "kept"),
    [
        ("set a = 'it''s', b = -1.5e-3, c = true, d = $12", "set a = ?, b = ?, c = ?, d = ?"),
        ("set a = 0xFF, b = 1_000, c = .5", "set a = ?, b = ?, c = ?"),
        ("set a = $$it's$$, b = $x$ $$ $y$ $x$ where c", "set a = ?, b = ? where c"),
        ("set a = $€$secret$€$ where c", "set a = ? where c"),
        ("set €$a$ = '$a$ secret' where c", "set €$a$ = ? where c"),
        (r"set a = E'it\'s', b = e'\\' where c", "set a = ?, b = ? where c"),
        (r"set a = U&'\0041', b = x'1F', c = B'01', d = N'x'", "set a = ?, b = ?, c = ?, d = ?"),
        ("set a = date'2024-01-01'", "set a = date?"),
        ("set a = '-- /* \"', b = 1", "set a = ?, b = ?"),
        ("set \"it's 1\" = 2, t1.c2 = a$1 -- it's\n+ 3;", 'set "it\'s 1" = ?, t1.c2 = a$1 + ?'),
        # Whether this string ends at the backslash depends on standard_conforming_strings.
        (r"set a = 'x\', b = ' secret ', c = 1", "set a = ?"),
        ("set a = 'cut off", "set a = ?"),
        ("set a = 'cut off''", "set a = ?"),
        ("set a = $x$ cut $$ off $x", "set a = ?"),
        ("set a = 1 /* cut off", "set a = ? ?"),
        ("/* a /* it's */ secret */ set a = 'secret' where b", "set a = ? where b"),
        ("set /*/* a */ secret /**/*/ a = 1", "set a = ?"),
        ("set a /* b /* c */ secret", "set a ?"),
        ("where id in (1)", "where id in (...)"),
        ("where id IN ($1, -2, 'x'::uuid, NULL)", "where id IN (...)"),
        ("where id = any (array[1, 2, 3])", "where id = any (array[...])"),
        ("values (1, 'a'), (2, null), (3, default) returning id", "values (...) returning id"),
        ("values (1, now()), (2, now()) returning id", "values (?, now()) returning id"),
        ("case id when 1 then 2 when 3 then 4 end", "case id when ? then ? end"),
    ],
)
def test_values_go_and_the_shape_stays(statement, kept):
    assert masked(statement) == kept


@pytest.mark.parametrize(
    ("comment", "kept"),
    [
        (
            "/*action='purge',controller='posts',traceparent='00-5bd66ef5095369c7b0d1f8f4-01'*/",
            "action=purge, controller=posts",
        ),
        ("/*application:Shop,job:PurgeJob,request_id:f81d4fae*/", "application=Shop, job=PurgeJob"),
        ("-- jobs/purge.rb:12 for ann@example.com", "jobs/purge.rb:12"),
        ("/* Admin::PurgeJob#perform user 42 */", "Admin::PurgeJob#perform"),
        ("/*route='%2Fposts%2F42%2Flikes'*/", "route=/posts/?/likes"),
        ("/* job=purge-f81d4fae-7dec-11d0-a765-00a0c91e6bf6 */", "job=purge-?"),
        ("/*job='Admin%3A%3APurgeJob'*/", "job=Admin::PurgeJob"),
        ("/*job='Admin%%3a%%3aPurgeJob'*/", "job=Admin::PurgeJob"),
        ("/*route='%5Epolls/%3Cint%3Apk%3E/%24'*/", "route=^polls/<int:pk>/$"),
        ("/*route='GET%20%2Fb%C3%BCcher%2F%5Bid%5D'*/", "route=GET /bücher/[id]"),
        ("/*file='jobs%2Fpurge.py',line='1234'*/", "file=jobs/purge.py, line=1234"),
        ("/*file='%2Fsrc%2Fpurge.ts%3A1234%3A17'*/", "file=/src/purge.ts:1234:17"),
        ("/*line:/app/purge.rb:1234:in `perform'*/", "line=/app/purge.rb:1234"),
        (
            "/*source_location='app%2Fpurge.rb%3A1234%3Ain+%60perform%27'*/",
            "source_location=app/purge.rb:1234",
        ),
        # Decoding lets no data through.
        ("/*job='Purge%3A123456',line='4111111111111111'*/", "job=Purge:?, line=?"),
        ("/*route='%2Fusers%3Ftoken%3Dhunter2'*/", "route=/users"),
        ("/*route='%2Fusers%2Fann%40example.com%2Fposts'*/", "route=/users/?/posts"),
        ("/*job='a%2A%2Fb',task='c%0Ad',action='%00'*/", "job=a, task=c, action=?"),
        ("/* outer /* job=Purge */ trace_id=abc */", "job=Purge"),
        ("/* trace_id=abc, password=hunter2 */", None),
    ],
)
def test_a_comment_keeps_only_where_the_statement_came_from(comment, kept):
    assert masked(f"delete from t {comment}") == "delete from t" + f" /* {kept} */" * bool(kept)


def test_a_line_number_in_the_statement_is_data():
    statement = "delete from t where line=1234 and file='a.rb%3A1234' /*line='1234'*/"
    assert masked(statement) == "delete from t where line=? and file=? /* line=1234 */"


def test_what_looks_like_a_comment_inside_a_string_is_a_value():
    assert masked("select '/* job=Secret */', $$ -- secret.rb $$") == "select ?, ?"


def test_an_applications_name_loses_its_ids():
    assert without_ids("sidekiq 7.2 worker-31337 0123456789abcdef") == "sidekiq 7.2 worker-? ?"


@pytest.mark.parametrize(
    ("start", "item"),
    [
        ("insert into t values ", "(12, 'a''b', null, true, -1.5, E'x', '{}'::jsonb, default)"),
        ("insert into t values ", "(12, now(), $$x$$)"),
        ("delete from t where id in (", "'f81d'::uuid, null, -3"),
        ("delete from t where id = any (array[", "12, -3"),
    ],
)
def test_a_long_list_is_one_cause_wherever_it_is_cut(start, item):
    statement = start + ", ".join([item] * 6)
    cuts = range(len(statement) - 2 * len(item), len(statement) + 1)
    assert len({masked(statement[:cut]) for cut in cuts}) == 1


@pytest.mark.parametrize(
    "unit",
    [
        *("(", "(1,", "(1),", "((a)", "1,", "1::a ", "array[", " when a then ", "when 1 then b"),
        *("'", "e'\\", "$a", "$a$ $b$", "/*", "/**/", "*/", '"', "-", "a", "A:", "job ", "a.", " "),
    ],
)
def test_repetitive_text_ends_and_is_bounded(unit):
    for start in ("", "-- ", "in (1::", "/* "):
        assert len(masked((start + unit * 8000)[:8000])) <= 1003


SECRET = "ZQ"  # neither letter is anywhere else, so half of it would show too
NOISE = st.lists(
    st.sampled_from([*"'\"\\$\n ,()e€", "$$", "$a$", "--", "/*", "*/", "job=", SECRET]), max_size=6
).map("".join)


@st.composite
def literals(draw):
    text = draw(NOISE) + SECRET + draw(NOISE)
    doubled, escaped = text.replace("'", "''"), text.replace("\\", "\\\\").replace("'", "\\'")
    tags = [tag for tag in ("$$", "$a$", "$€$", "$_1$") if (text + tag).index(tag) == len(text)]
    return draw(
        st.sampled_from(
            [
                *(f"{prefix}'{doubled}'" for prefix in ("", "N", "U&", "date")),
                *(f"{prefix}'{escaped}'" for prefix in ("E", "e", "", "E'a'\n")),
                *(f"{tag}{text}{tag}" for tag in tags),
                *("777", "-7.7e+77", ".77", "0x77", "7_777"),
            ]
        )
    )


GLUE = st.sampled_from(
    [",", "||", " in (", "),(", " /* it's */ ", "/* /* ' */ $$ */", " -- $$'\n", ', "a\'$$" = ']
) | st.sampled_from([", a$$ = ", ", €$a$ = ", ", e = "])


@settings(derandomize=True, database=None, deadline=None, max_examples=100)
@given(st.lists(st.tuples(GLUE, literals()), min_size=1, max_size=4))
def test_no_secret_survives_wherever_the_statement_is_cut(pieces):
    statement = "select a" + "".join(glue + literal for glue, literal in pieces)
    for cut in range(len(statement) + 1):
        assert not {*SECRET, "7"} & {*masked(statement[:cut])}, statement[:cut]
