import math
import operator

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from rulebridge.formats.reading.float32 import float32_cut
from rulebridge.model import Op

HOLDS = {Op.LT: operator.lt, Op.LE: operator.le, Op.GT: operator.gt, Op.GE: operator.ge}
LARGEST = float(np.finfo(np.float32).max)


@pytest.mark.parametrize("op", HOLDS)
@settings(max_examples=200)
@given(st.floats(allow_nan=False) | st.floats(allow_nan=False, width=32) | st.floats(-9, 9))
@example(0.0)
@example(-1e-50)
@example(LARGEST)
@example(-LARGEST)
@example(-1e39)
@example(math.inf)
@example(-math.inf)
def test_the_cut_on_a_double_is_the_test_on_its_rounding(op, threshold):
    wide, cut = float32_cut(op, threshold)
    for x in (math.nextafter(cut, -math.inf), cut, math.nextafter(cut, math.inf), threshold):
        with np.errstate(over="ignore"):
            assert HOLDS[wide](x, cut) == HOLDS[op](float(np.float32(x)), threshold)


def test_equality_is_not_one_cut():
    with pytest.raises(ValueError, match="no order"):
        float32_cut(Op.EQ, 1.0)
