import pytest

from rulebridge.learning import examples
from rulebridge.tables import limits


@pytest.fixture
def small_memory(monkeypatch):
    """A sample has 2,000 rows, and a file is read 50 kB at a time."""
    monkeypatch.setattr(examples, "MOST_ROWS", 2000)
    monkeypatch.setattr(limits, "PART_BYTES", 50_000)
    monkeypatch.setattr("rulebridge.sources.files._HELD", 0)
