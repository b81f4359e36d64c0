import pytest

import rulebridge as rb
from tests import engines
from tests.strategies import WRONG


@pytest.fixture
def clips():
    engines.started("clipspy")
    import clips

    return clips


@pytest.fixture
def load(clips, tmp_path):
    """The export of some rule text in this process, as a user of clipspy has it."""

    def loaded(text, **options):
        path = tmp_path / "rules.clp"
        path.write_bytes(rb.parse(text).export("clips", **options).encode())
        environment = clips.Environment()
        environment.load(str(path))
        return environment

    return loaded


def answers(environment):
    environment.run()
    cases = sorted(environment.find_template("case").facts(), key=lambda case: case["id"])
    return [case["class"] for case in cases]


@pytest.mark.parametrize(("condition", "value"), WRONG)
def test_clips_marks_a_wrong_type_that_its_template_did_not_stop(load, condition, value, capfd):
    environment = load(f"if {condition} then a\notherwise b")

    environment.build(f"(defglobal ?*x* = {value!r})".replace("'", '"'))
    environment.eval("(assert (case (id 7) (x ?*x*)))")

    assert answers(environment) == ["ERROR"]
    assert "case 7 has a value of the wrong type" in capfd.readouterr().out


def test_clips_refuses_text_in_a_number_slot(clips, load):
    environment = load("if x > 1 then a")

    with pytest.raises(clips.CLIPSError):
        environment.assert_string('(case (x "old"))')


@pytest.mark.parametrize("policy", ["first", "vote", "closest"])
def test_clips_answers_many_cases_at_once_under_any_strategy(clips, load, policy):
    environment = load(f"policy {policy}\nif x > 9 then a\nif x > 5 then b\notherwise c")
    environment.strategy = clips.Strategy.RANDOM
    for x in range(12):
        environment.assert_string(f"(case (id {x}) (x {x}))")

    assert answers(environment) == list("ccccccbbbbaa")


def test_clips_takes_text_as_a_string_or_a_symbol(load):
    environment = load("if home = rent then a\nif home != own then c\notherwise b")
    for number, home in enumerate(['"rent"', "rent", "own", "x"]):
        environment.assert_string(f"(case (id {number}) (home {home}))")

    assert answers(environment) == list("aabc")
