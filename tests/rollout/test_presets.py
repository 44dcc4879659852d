import hashlib
import tomllib

import pytest

from scanner.errors import ScannerError
from scanner.rollout.presets import DEFAULT, load_presets
from scanner.rollout.values import Release
from tests.rollout.repository import Repository

SQL = b"select 1;"
ENTRY = f'[[presets]]\nname = "1_a.sql"\nsha256 = "{hashlib.sha256(SQL).hexdigest().upper()}"\n'


def committed(folder, text):
    """The project is below the repository's top, and the presets file is above the project."""
    repository = Repository(folder)
    head = repository.commit({"presets.toml": text, "app/README.md": ""})
    release = Release(repository.root / "app", head, ["1_a.sql"], {"1_a.sql": SQL})
    return repository.root / "presets.toml", release


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (ENTRY + 'parameters = { "a.b" = "on" }', {"1_a.sql": {"a.b": "on"}}),
        (ENTRY + '[presets.parameters]\r\na.b = "on"', {"1_a.sql": {"a.b": "on"}}),
        (ENTRY, {}),
        (ENTRY.replace("1_a", "2_b") + 'parameters.a.b = "on"', {}),
    ],
)
def test_only_added_files_with_parameters_are_returned(tmp_path, text, expected):
    assert load_presets(*committed(tmp_path, text)) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[", "malformed"),
        ("parameters = 1", "must be a table"),
        ('parameters.session_replication_role = "replica"', "dotted name"),
        ('parameters."a.b -c role" = "x"', "dotted name"),
        ("parameters.a.b = true", "string in quotes"),
        ('parameters.a.b = "on -c role=x"', "letters, digits"),
        ("parameters.a.b = 'on\\'", "letters, digits"),
        ('parameters.a.b = "on\\n"', "letters, digits"),
        ('parameters = { a.b = "on", "A.b" = "off" }', "set twice"),
        ('parameter.a.b = "on"', "Extra inputs"),
        (ENTRY, "names '1_a.sql' twice"),
    ],
)
def test_a_wrong_preset(tmp_path, text, message):
    with pytest.raises(ScannerError, match=message):
        load_presets(*committed(tmp_path, ENTRY + text))


def test_the_file_must_be_the_committed_one(tmp_path):
    path, release = committed(tmp_path, ENTRY)
    for file, message in [
        (tmp_path / "outside.toml", "outside the repository"),
        (path.with_name("new.toml"), "not tracked"),
        (path, "has changed"),
    ]:
        file.write_text(ENTRY + 'parameters.a.b = "on"')
        with pytest.raises(ScannerError, match=message):
            load_presets(file, release)


def test_the_default_pins_both_of_its_files(tmp_path):
    entries = tomllib.loads(DEFAULT.read_text())["presets"]
    assert [entry.get("parameters") for entry in entries] == [
        {"lift_guild.suppress_session_revision": "on"},
        None,
    ]
    for name in (entry["name"] for entry in entries):
        with pytest.raises(ScannerError, match="another SHA-256"):
            load_presets(None, Release(tmp_path, "", [name], {name: SQL}))
    assert load_presets(None, Release(tmp_path, "", ["1_a.sql"], {"1_a.sql": SQL})) == {}
