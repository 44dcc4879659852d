"""Proves which libraries a run has. Only `make test-lowest` collects this file."""

from importlib.metadata import version

from packaging.version import Version

from tests.deploy.test_requirements import DECLARED, lower_bounds


def test_each_library_is_at_its_lower_bound():
    assert {name: Version(version(name)) for name in DECLARED} == lower_bounds()
