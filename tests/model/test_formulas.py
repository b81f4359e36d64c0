"""Writers print a formula so that it is worked out as the evaluator does it, to the last bit."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rulebridge as rb
from rulebridge.formats.clips.writer.productions import Clips
from rulebridge.formats.python.writer import Python
from rulebridge.formats.sql.writer import DIALECTS
from rulebridge.model import Compare, Op
from rulebridge.model.formulas import Call, Choice, Function, Number, Operation, Operator, Reference
from rulebridge.runtime.block import Block

MODEL = rb.parse("if x > 1 then a").model
X, TWO = Reference("x"), Number(2)
ABOVE_ONE = Compare("x", Op.GT, 1)


def operation(symbol, *operands):
    return Operation(Operator(symbol), operands)


@pytest.mark.parametrize(
    ("formula", "python", "clips"),
    [
        (operation("-", operation("-", X, TWO), X), "x - 2 - x", "(- (- ?x 2) ?x)"),
        (operation("-", X, operation("-", TWO, X)), "x - (2 - x)", "(- ?x (- 2 ?x))"),
        (operation("*", X, operation("*", TWO, X)), "x * (2 * x)", "(* ?x (* 2 ?x))"),
        (operation("/", operation("-", X, TWO), X), "(x - 2) / x", "(/ (- ?x 2) ?x)"),
        (operation("-", X, operation("/", TWO, X)), "x - 2 / x", "(- ?x (/ 2 ?x))"),
        (operation("-", X, Number(-2)), "x - -2", "(- ?x -2)"),
    ],
)
def test_brackets_keep_the_order_of_the_operations(formula, python, clips):
    assert (Python(MODEL).formula(formula), Clips(MODEL).formula(formula)) == (python, clips)


def larger(inner):
    several = st.lists(inner, min_size=2, max_size=3).map(tuple)
    return st.one_of(
        st.builds(Operation, st.sampled_from("+-*").map(Operator), several),
        st.builds(lambda dividend: operation("/", dividend, Number(0.7)), inner),
        st.builds(Call, st.sampled_from([Function.MIN, Function.MAX]), several),
        st.builds(lambda argument: Call(Function.ABS, (argument,)), inner),
        st.builds(lambda value, other: Choice(((ABOVE_ONE, value),), other), inner, inner),
    )


LEAVES = st.sampled_from([X, Number(0.1), Number(-0.3), Number(1e16)])


@given(st.recursive(LEAVES, larger, max_leaves=8), st.sampled_from([0.2, 1.1]))
def test_python_and_sqlite_work_out_what_the_evaluator_does(formula, x):
    (expected,) = np.broadcast_to(Block({"x": np.array([x])}, 1, {}).value(formula), 1)

    query = f"SELECT {DIALECTS['sqlite'](MODEL).formula(formula)} FROM (SELECT ? AS x)"
    with closing(sqlite3.connect(":memory:")) as database:
        assert database.execute(query, [x]).fetchone() == (expected,)
    assert eval(Python(MODEL).formula(formula), {"x": x}) == expected
