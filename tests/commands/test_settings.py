import pytest

from scanner import settings
from scanner.errors import ScannerError
from scanner.settings import load_settings, misspelt_variables


@pytest.fixture(autouse=True)
def _scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(settings, "_SECRETS", tmp_path / "secrets")


def test_flags_beat_the_environment_then_dotenv_then_secrets(tmp_path, monkeypatch):
    (tmp_path / "secrets").mkdir()
    (tmp_path / "secrets" / "SCANNER_PAGE_SIZE").write_text("1\n")
    monkeypatch.setenv("SCANNER_PAGE_SIZE", "")
    assert load_settings().page_size == 1
    (tmp_path / ".env").write_text("OTHER=x\nSCANNER_PAGE_SIZE=2\n")
    assert load_settings().page_size == 2
    monkeypatch.setenv("SCANNER_PAGE_SIZE", "3")
    assert load_settings().page_size == 3
    assert load_settings(page_size="4").page_size == 4


def test_our_own_url_beats_the_shared_one_wherever_it_is_set(tmp_path, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", "postgres://shared")
    assert load_settings().database().target.dsn == "postgresql://shared"
    (tmp_path / ".env").write_text("SCANNER_DATABASE_URL=postgres://ours\n")
    assert load_settings().database().target.dsn == "postgresql://ours"


def test_dotenv_as_windows_saves_it(tmp_path):
    text = "SCANNER_PACE=Fixed \r\nscanner_lock_timeout = 1.5S\r\n"
    (tmp_path / ".env").write_bytes(text.encode("utf-8-sig"))
    assert (load_settings().pace, load_settings().lock_timeout) == ("fixed", 1.5)
    (tmp_path / ".env").write_bytes(text.encode("utf-16"))
    with pytest.raises(ScannerError, match="save it as UTF-8"):
        load_settings()


@pytest.mark.parametrize(
    ("text", "seconds"), [("50ms", 0.05), ("30s", 30), ("5m", 300), ("1h", 3600), ("2", 2)]
)
def test_durations(text, seconds):
    assert load_settings(scan_interval=text).scan_interval == seconds


@pytest.mark.parametrize("text", ["0", "-1s", "nan", "inf", "5 fortnights", "9" * 400])
def test_unusable_durations(text):
    with pytest.raises(ScannerError, match="--statement-timeout must be"):
        load_settings(statement_timeout=text)


@pytest.mark.parametrize(
    "form", ["{}: hunter", "set {}=hunter", '$env:{}="hunter"', '{}="hunter', "{} hunter"]
)
def test_a_dotenv_line_of_ours_is_never_dropped(tmp_path, form):
    (tmp_path / ".env").write_text(f"OTHER=x\n{form.format('SCANNER_DATABASE_URL')}\n")
    with pytest.raises(ScannerError, match=r"line 2.*write SCANNER_DATABASE_URL=value") as caught:
        load_settings()
    assert "hunter" not in str(caught.value)


def test_comments_empty_values_and_other_programs_lines_are_let_be(tmp_path):
    text = "# SCANNER_PACE: x\nOTHER: x\nSCANNER_PACE=\nexport SCANNER_PAGE_SIZE='7' # rows\n"
    (tmp_path / ".env").write_text(text)
    assert (load_settings().pace, load_settings().page_size) == ("auto", 7)


def test_a_misspelt_variable_in_dotenv_is_noticed(tmp_path):
    (tmp_path / ".env").write_text("SCANNER_PACCE=fixed\n")
    assert misspelt_variables() == {"SCANNER_PACCE": "SCANNER_PACE"}
