"""Profile files as editors save them and as people mistype them."""

import pytest

from scanner.errors import ProfileError
from scanner.profile.loading import load_profiles
from tests.support.forum import SOURCE, write_profile

MIB = 1024 * 1024


def refusal(location):
    with pytest.raises(ProfileError) as caught:
        load_profiles(str(location))
    return str(caught.value)


def test_a_byte_order_mark_and_windows_line_ends_change_nothing(tmp_path):
    path = write_profile(tmp_path)
    plain = load_profiles(str(path))
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert load_profiles(str(path)) == plain


@pytest.mark.parametrize("name", ["forum.toml", "setup.sql"])
def test_a_file_may_be_one_mebibyte_and_no_more(tmp_path, name):
    path = write_profile(tmp_path, setup={"file": "setup.sql"})
    (tmp_path / "setup.sql").write_text("select 1")
    padded = tmp_path / name
    padded.write_bytes(padded.read_bytes().ljust(MIB))
    assert len(load_profiles(str(path))) == 1
    padded.write_bytes(padded.read_bytes() + b" ")
    assert f"{name} is larger than 1 MiB" in refusal(path)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"source": []}, "source: unknown key; did you mean sources?"),
        ({"sources": [SOURCE | {"evry": "5m"}]}, "[1].evry: unknown key; did you mean every?"),
        ({"owners": {"Table": "members"}}, "owners.Table: unknown key; did you mean table?"),
        ({"repair": None}, "repair: is required with [rollover]"),
        ({"owners": "members"}, "must be a section, such as [owners]"),
        ({"sources": SOURCE}, "[[sources]], with double brackets"),
        ({"sources": [SOURCE, SOURCE]}, "two sources are named counts"),
        ({"owners": {"table": "Order Items"}}, "is not a table name"),
        ({"sources": [SOURCE | {"check": "delete from posts"}]}, "must return rows"),
        ({"repair": {"sql": "select 1; select 2"}}, "has more than one statement"),
        ({"repair": {"sql": "-- later"}}, "has no SQL in it"),
        ({"repair": {"sql": "call repair()"}}, "must be one SELECT, INSERT, UPDATE or DELETE"),
        ({"repair": {"sql": "with a as (select 1)"}}, "not followed by a statement"),
        ({"repair": {"sql": "select\n  'a"}}, "unclosed quote at line 2, column 3"),
        ({"repair": {"sql": "select $1"}}, "hooks take no parameters"),
        ({"repair": {"sql": {"file": "absent.sql"}}}, "absent.sql cannot be read"),
        ({"repair": {"sql": {"path": "a.sql"}}}, 'or { file = "name.sql" }'),
    ],
)
def test_a_mistake_is_named_with_its_file(tmp_path, changes, message):
    path = write_profile(tmp_path, **changes)
    assert message in refusal(path) and refusal(path).startswith(f"{path}: ")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'name = "a"\nowners = ', "is not valid TOML"),
        (b"a = " + b"[" * 5000, "is not valid TOML"),
        ('name = "a"'.encode("utf-16"), "save it as UTF-8"),
        (b"", "name: is required"),
    ],
    ids=["cut short", "nested", "UTF-16", "empty"],
)
def test_a_file_that_is_no_profile_is_refused(tmp_path, content, message):
    (tmp_path / "bad.toml").write_bytes(content)
    assert message in refusal(tmp_path / "bad.toml")


def test_a_folder_gives_its_toml_files_in_order(tmp_path):
    assert "found no profile" in refusal(tmp_path / "absent")
    assert "holds no .toml file" in refusal(tmp_path)
    for name in ("notes.txt", ".#a.toml"):
        (tmp_path / name).write_text("not a profile")
    write_profile(tmp_path, name="b").rename(tmp_path / "b.TOML")
    first = write_profile(tmp_path, name="a")
    assert [profile.name for profile in load_profiles(str(tmp_path))] == ["a", "b"]
    (tmp_path / "copy.toml").write_text(first.read_text())
    (tmp_path / "bad.toml").write_text("=")
    assert "is also named a" in refusal(tmp_path) and "bad.toml is not" in refusal(tmp_path)
