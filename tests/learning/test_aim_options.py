"""The options that become an `aim` line."""

import numpy as np
import pandas as pd
import pytest

from rulebridge import RulebridgeError
from rulebridge.learning.training.aims import AimOptions
from rulebridge.learning.training.dataset import encode
from rulebridge.model import Aim


@pytest.fixture(scope="module")
def data():
    columns = {
        "Debt": [1, 2, 2, 4],
        "owner": [True, False, True, False],
        "job": ["a", "b", "a", "b"],
        "land": ["x"] * 4,
        "empty": [None] * 4,
        "y": [0, 1, 0, 1],
    }
    return encode(pd.DataFrame(columns), "y")


def test_names_and_class_are_spelt_as_in_the_table(data):
    options = AimOptions(
        positive="1",
        flag_share=np.float32(0.5),
        min_rows=np.int64(2),
        increasing="debt",
        decreasing=iter(["owner", "empty", "land", "owner"]),
    )

    assert options.aim(data) == Aim(1, 0.5, None, 2, ("Debt",), ("owner",))


def test_positive_alone_makes_no_aim(data):
    assert AimOptions(positive=1, increasing=[]).aim(data) is None


def test_only_of_0_and_1_does_the_positive_class_go_without_saying(data):
    assert AimOptions(flag_share=0.1).aim(data) == Aim(1, 0.1)
    with pytest.raises(RulebridgeError, match="needs a positive class"):
        AimOptions(flag_share=0.1).aim(encode(pd.DataFrame({"y": [1, 2]}), "y"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"flag_share": 5}, "`flag_share` cannot be"),
        ({"min_precision": 0}, "`min_precision` cannot be"),
        ({"min_rows": 0.5}, "`min_rows` cannot be"),
        ({"positive": 1, "increasing": "Dept"}, "no column `Dept`"),
        ({"positive": 1, "increasing": "y"}, "no column `y`"),
        ({"positive": 1, "increasing": "job"}, "has no order"),
        ({"positive": 1, "increasing": "Debt", "decreasing": "debt"}, "cannot be both"),
    ],
)
def test_mistake(data, options, message):
    with pytest.raises(RulebridgeError, match=message):
        AimOptions(**options).aim(data)
