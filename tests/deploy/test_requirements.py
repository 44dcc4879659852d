"""The lock files, held against pyproject.toml."""

import re
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.version import Version

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
DECLARED = {each.name: each.specifier for each in map(Requirement, PROJECT["dependencies"])}
LOCKS = sorted((ROOT / "requirements").glob("*.lock"))


def lower_bounds():
    """A library with no bound gets 0, which no lock can match."""
    return {
        name: max(Version(v) for v in ["0", *(s.version for s in allowed if s.operator == ">=")])
        for name, allowed in DECLARED.items()
    }


def pinned(lock):
    pins = re.findall(r"^([\w-]+)==(\S+)", lock.read_text(), re.MULTILINE)
    return {name: Version(version) for name, version in pins if name in DECLARED}


def test_the_lowest_lock_pins_each_lower_bound():
    assert pinned(ROOT / "requirements/lowest.lock") == lower_bounds()


@pytest.mark.parametrize("lock", LOCKS, ids=lambda lock: lock.name)
def test_a_lock_fits_what_is_declared_and_names_no_index(lock):
    pins = pinned(lock)
    assert [name for name, allowed in DECLARED.items() if pins[name] not in allowed] == []
    assert not re.search(r"://|^-", lock.read_text(), re.MULTILINE)
