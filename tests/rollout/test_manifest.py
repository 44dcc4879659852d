import json
import shutil

import pytest

from scanner.errors import ScannerError
from scanner.rollout.manifest import load_release
from scanner.rollout.values import MIGRATIONS
from tests.rollout.repository import Repository

OLD, A, B = (f"{MIGRATIONS}/{name}" for name in ("10_old.sql", "20_a.sql", "30_b é.sql"))


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    repository = Repository(tmp_path_factory.mktemp("template"))
    repository.base = repository.commit({OLD: "select 0;\n", ".gitignore": "*_local.sql\n"})
    repository.commit({A: "select 1;\n", B: "select 2;\n", f"{MIGRATIONS}/README.md": ""})
    repository.manifest(repository.base)
    return repository


@pytest.fixture
def repository(template, tmp_path):
    copy = Repository(tmp_path)
    shutil.copytree(template.folder, tmp_path, dirs_exist_ok=True)
    copy.base = template.base
    return copy


def load(repository):
    return load_release(repository.folder / "release.json", repository.root)


def refused(repository, message):
    with pytest.raises(ScannerError, match=message):
        load(repository)


def edit(repository, change):
    path = repository.folder / "release.json"
    content = json.loads(path.read_text())
    change(content)
    path.write_text(json.dumps(content))


def test_a_release_holds_the_history_and_tolerates_harmless_differences(repository):
    edit(repository, lambda m: m.update(headSha=m["headSha"].upper()))
    edit(repository, lambda m: (f := m["migrations"][0]).update(sha256=f["sha256"].upper()))
    path = repository.folder / "release.json"
    path.write_text(path.read_text(), encoding="utf-8-sig")
    repository.write({"evidence.json": "{}", "supabase/.temp/project-ref": "x"})
    release = load(repository)
    assert release.head == repository.git("rev-parse", "HEAD")
    assert release.added == ["20_a.sql", "30_b é.sql"]
    assert list(release.files.values()) == [b"select 0;\n", b"select 1;\n", b"select 2;\n"]


def test_the_project_may_be_below_the_top(tmp_path):
    repository = Repository(tmp_path)
    base = repository.commit({f"app/{MIGRATIONS}/skipped.sql": ""})
    repository.commit({f"app/{A}": "select 1;"})
    release = load_release(repository.manifest(base, "app"), repository.root / "app")
    assert (release.root, list(release.files)) == (repository.root / "app", ["20_a.sql"])
    refused(repository, "run this in the folder that holds supabase/")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda m: m.update(version=2), "version: Input should be 1"),
        (lambda m: m.update(url="x"), "url: Extra inputs"),
        (lambda m: m.update(baseSha="main"), "baseSha: String should match"),
        (lambda m: m.update(headSha=m["baseSha"]), "not the manifest's headSha"),
        (lambda m: m.update(baseSha="0" * 40), "shallow clone"),
        (lambda m: m["migrations"].pop(), "the manifest does not list"),
        (lambda m: m["migrations"].reverse(), "out of order"),
        (lambda m: m["migrations"].append(m["migrations"][0]), "twice"),
        (lambda m: m["migrations"][0].update(name="10_old.sql"), "the release does not add"),
        (lambda m: m["migrations"][0].update(sha256="0" * 64), "differs from the manifest's$"),
    ],
)
def test_a_wrong_manifest(repository, change, message):
    edit(repository, change)
    refused(repository, message)


@pytest.mark.parametrize(
    ("text", "message"), [("{", "malformed"), ("[]", "named fields"), (None, "cannot be read")]
)
def test_an_unreadable_manifest(tmp_path, text, message):
    if text:
        (tmp_path / "m").write_text(text)
    with pytest.raises(ScannerError, match=message):
        load_release(tmp_path / "m", tmp_path)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({OLD: "select 9;"}, "was edited"),
        ({OLD: None}, "was deleted"),
        ({OLD: None, f"{MIGRATIONS}/11_old.sql": "select 0;\n"}, "was renamed"),
        ({f"{MIGRATIONS}/40-c.sql": ""}, "would skip"),
        ({f"{MIGRATIONS}/40_c.SQL": ""}, "would skip"),
        ({f"{MIGRATIONS}/40_c/50_d.sql": ""}, "would skip"),
        ({f"{MIGRATIONS}/00000000000000_init.sql": ""}, "would skip"),
        ({f"{MIGRATIONS}/05_early.sql": ""}, "sorts before"),
        ({f"{MIGRATIONS}/20_again.sql": ""}, "same version"),
    ],
)
def test_a_wrong_history(repository, files, message):
    repository.commit(files)
    repository.manifest(repository.base)
    refused(repository, message)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({A: "select 9;\n"}, "in the work tree differs from HEAD"),
        ({A: None}, "cannot be read"),
        ({A: "select 1;\r\n"}, "CRLF line ends in this checkout"),
        ({".gitignore": ""}, "'.gitignore' has changed"),
        ({"supabase/roles.sql": ""}, "'supabase/roles.sql' is untracked"),
        ({f"{MIGRATIONS}/40_c.sql": ""}, "untracked or ignored"),
        ({f"{MIGRATIONS}/40_local.sql": ""}, "untracked or ignored"),
    ],
)
def test_a_changed_work_tree(repository, files, message):
    repository.write(files)
    refused(repository, message)


def test_an_edit_that_git_overlooks(repository):
    repository.git("update-index", "--assume-unchanged", OLD)
    repository.write({OLD: "select 9;\n"})
    refused(repository, "in the work tree differs from HEAD")


def test_a_manifest_made_in_a_crlf_checkout(repository):
    repository.write({A: "select 1;\r\n"})
    repository.manifest(repository.base)
    repository.write({A: "select 1;\n"})
    refused(repository, "only by CRLF")


def test_links(repository):
    folder = repository.root / MIGRATIONS
    (folder / "40_c.sql").symlink_to("20_a.sql")
    repository.commit({})
    repository.manifest(repository.base)
    refused(repository, "must be a plain file")
    folder.symlink_to(folder.rename(repository.folder / "moved"))
    refused(repository, "must be a real folder")


def test_a_base_on_another_branch(repository):
    other = repository.git("commit-tree", "HEAD^{tree}", "-m", "Start again")
    edit(repository, lambda m: m.update(baseSha=other))
    refused(repository, "not an ancestor")


def test_no_repository_and_no_git(repository, monkeypatch):
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(repository.folder))
    shutil.rmtree(repository.root / ".git")
    refused(repository, "not in a git repository")
    monkeypatch.setenv("PATH", str(repository.folder))
    refused(repository, "git cannot be run")
