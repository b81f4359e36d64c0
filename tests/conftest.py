import logging
import os

import pytest
from hypothesis import HealthCheck, Phase, settings

import rulebridge as rb
from tests.helpers import engines
from tests.helpers.paths import EXAMPLES

pytest.register_assert_rewrite("tests.helpers.imports")

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    phases=[Phase.explicit, Phase.generate],  # shrinking a whole model takes minutes
    suppress_health_check=list(HealthCheck),
)
settings.register_profile(
    "long", settings.get_profile("quick"), derandomize=False, max_examples=400
)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))


@pytest.fixture(scope="session", autouse=True)
def stop_engines():
    with engines.RUNNING:
        yield


@pytest.fixture(params=engines.ENGINES)
def run(request):
    """`run(rules, rows)` gives the answers of the library, or of one export in its real engine."""
    return engines.get(request.param)


@pytest.fixture
def notes(caplog):
    caplog.set_level(logging.WARNING, "rulebridge")
    return caplog


@pytest.fixture(scope="session")
def loans_csv():
    return EXAMPLES / "loans.csv"


@pytest.fixture
def loans(loans_csv):
    return rb.read_table(loans_csv)
