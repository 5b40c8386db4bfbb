"""Settings for the tests and the doctests."""

import os
from collections import Counter

import pytest

# Test workers already fill the cores, and no test has a screen.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("MPLBACKEND", "Agg")


def pytest_collection_modifyitems(items):
    """A model that draws says so at every fit, which is no fault of an example."""
    for item in items:
        if isinstance(item, pytest.DoctestItem) or item.path.name == "test_docs.py":
            item.add_marker(pytest.mark.filterwarnings("ignore:.*A random draw"))


def pytest_terminal_summary(terminalreporter):
    """Say how many tests were left out, and why."""
    skipped = terminalreporter.stats.get("skipped", [])
    reasons = Counter(report.longrepr[2].removeprefix("Skipped: ") for report in skipped)
    for reason, count in reasons.most_common():
        terminalreporter.write_line(f"Left out {count} tests: {reason}", yellow=True)
