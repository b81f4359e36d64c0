import pytest

import rulebridge as rb
from tests import engines
from tests.strategies import WRONG


@pytest.mark.parametrize(("condition", "value"), WRONG)
def test_clips_marks_a_wrong_type_that_its_template_did_not_stop(condition, value, capfd):
    engines.get("clips")
    environment = engines.clips_environment(rb.parse(f"if {condition} then a\notherwise b"))

    environment.build(f"(defglobal ?*x* = {value!r})".replace("'", '"'))
    environment.eval("(assert (case (id 7) (x ?*x*)))")
    environment.run()

    assert [fact["class"] for fact in environment.find_template("case").facts()] == ["ERROR"]
    assert "case 7 has a value of the wrong type" in capfd.readouterr().out


def test_clips_refuses_text_in_a_number_slot():
    engines.get("clips")
    import clips

    environment = engines.clips_environment(rb.parse("if x > 1 then a"))

    with pytest.raises(clips.CLIPSError):
        environment.assert_string('(case (x "old"))')


def test_clips_answers_many_cases_at_once_under_any_strategy():
    engines.get("clips")
    import clips

    environment = engines.clips_environment(
        rb.parse("if x > 9 then a\nif x > 5 then b\notherwise c")
    )
    environment.strategy = clips.Strategy.RANDOM
    for x in range(12):
        environment.assert_string(f"(case (id {x}) (x {x}))")
    environment.run()

    answers = {fact["id"]: fact["class"] for fact in environment.find_template("case").facts()}
    assert "".join(answers[x] for x in range(12)) == "ccccccbbbbaa"
