import pytest

import rulebridge as rb
from tests import engines
from tests.strategies import WRONG


@pytest.mark.parametrize(("condition", "value"), WRONG)
def test_prolog_raises_on_a_wrong_type(condition, value):
    engines.get("prolog")
    goal = f"catch(classify([x={value!r}], _), error(type_error(_, _), _), print(refused))"

    assert engines.swipl_goal(rb.parse(f"if {condition} then a\notherwise b"), goal) == "refused"


def test_prolog_does_not_confirm_a_later_rules_class():
    engines.get("prolog")
    rules = rb.parse("big: if x > 9 then a\nif x > 5 then b")
    goal = "\\+ classify([x=10], b), \\+ classify([x=_], _), classify([x=10], C, R), print(C-R)"

    assert engines.swipl_goal(rules, goal) == "a-big"
