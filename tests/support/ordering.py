"""Starting the longest tests first, so that no worker is left alone with one at the end."""

import os

LONG = (
    "tests/faults/test_faults.py",
    "tests/test_packaging.py::test_the_installed_demo_runs",
    "tests/test_tutorial.py",
    "tests/api/test_rails.py",
    "tests/deploy/test_kubernetes.py",
    "tests/deploy/test_monitoring.py",
    "tests/rollout/test_worked_case.py",
    "tests/rollout/test_mishaps.py",
    "tests/model/test_machine.py::test_nothing_is_lost",
    "tests/watch/test_healing.py::test_watching_goes_on",
)


def longest_first(tests):
    """Each worker begins with an even, unbroken share of the list, and works from its head."""
    workers = int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1"))
    long = [test for name in LONG for test in tests if test.nodeid.startswith(name)]
    rest = [test for test in tests if not test.nodeid.startswith(LONG)]
    ordered = []
    for worker in range(workers):
        share = (len(tests) - len(ordered)) // (workers - worker)
        ordered += (own := long[worker::workers])
        room = max(share - len(own), 0)
        ordered += rest[:room]
        del rest[:room]
    return ordered + rest
