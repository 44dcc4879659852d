"""The manual, kept in step with the code."""

import re
from pathlib import Path

import pytest
from typer.main import get_command

from scanner.cli.app import app
from scanner.observe.metrics import Metrics
from scanner.observe.state import State
from scanner.settings import Settings

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def test_each_guarantee_names_a_test_that_exists():
    code = "".join(path.read_text() for path in (ROOT / "tests").rglob("test_*.py"))
    named = re.findall(r"`(test_\w+)`", (ROOT / "docs/design/guarantees.md").read_text())
    assert named
    assert [name for name in named if f"def {name}(" not in code] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


@pytest.mark.parametrize("group", ["start", "how-to", "operate", "reference", "design"])
def test_each_groups_index_lists_all_its_pages(group):
    pages = {page.name for page in (ROOT / "docs" / group).glob("*.md")} - {"README.md"}
    assert documented(f"{group}/README.md", r"^\| \[.*?\]\((.*?)\)") == pages
    assert f"(docs/{group}/README.md)" in (ROOT / "README.md").read_text()


def documented(page, pattern):
    return set(re.findall(pattern, (ROOT / "docs" / page).read_text(), re.MULTILINE))


def test_the_settings_reference_is_whole_and_has_the_real_defaults():
    rows = dict(documented("reference/commands.md", r"^\| `SCANNER_(\w+)` \| (.*?) \|"))
    fields = {name.upper(): field for name, field in Settings.model_fields.items()}
    assert set(rows) == set(fields) - {"SHARED_URL"}
    for name, text in rows.items():
        if fields[name].default is not None:
            settings = Settings(_env_file=None, **{name.lower(): text.strip("`")})
            assert getattr(settings, name.lower()) == fields[name].default, name


def test_the_metrics_reference_is_whole():
    families = Metrics(State()).registry.collect()
    names = {family.name + "_total" * (family.type == "counter") for family in families}
    ours = {name for name in names if name.startswith("scanner_")}
    assert documented("reference/metrics.md", r"^(?:\| )?`(scanner_\w+)`") == ours


def test_every_command_is_listed():
    listed = " ".join(documented("reference/commands.md", r"^\| (`.*?) \|"))
    assert [name for name in get_command(app).commands if f"`{name}" not in listed] == []
