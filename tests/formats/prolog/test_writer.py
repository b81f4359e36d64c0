import os
import random
import subprocess

import pytest

import rulebridge as rb
from rulebridge.formats.running import Answer, EngineError
from tests.helpers import engines
from tests.helpers.strategies import WRONG

pytestmark = pytest.mark.parametrize("engine", ["swipl", "gprolog"])


def run(engine, text, rows, edit=lambda code: code):
    rules = rb.parse(text)
    return engines.started(engine).run(rules.model, edit(rules.export("prolog")), rows)


def before(place, added):
    return lambda code: code.replace(place, added + place, 1)


def proves(engine, code, goal):
    """Whether `goal` holds beside the code, in an ASCII locale."""
    running = engines.started(engine)
    (running.folder / "rules.pl").write_bytes(code.encode())
    goal = f"(({goal}) -> halt(0) ; halt(1))"
    command = {
        "swipl": ["swipl", "-g", goal, "-t", "halt(2)", "rules.pl"],
        "gprolog": ["gprolog", "--init-goal", f"consult(rules), {goal}", "--init-goal", "halt(2)"],
    }[engine]
    done = subprocess.run(
        command, cwd=running.folder, env=os.environ | {"LC_ALL": "C"}, input=b"", timeout=60
    )
    return done.returncode == 0


@pytest.mark.parametrize(("condition", "value"), WRONG)
def test_a_wrong_type_raises(engine, condition, value):
    wrong, absent = run(engine, f"if {condition} then a\notherwise b", [{"x": value}, {}])

    assert wrong.error.startswith("error(type_error(")
    assert absent == Answer("b", "otherwise")


@pytest.mark.parametrize("interactive", [False, True])
def test_a_later_rules_class_is_not_confirmed(engine, interactive):
    code = rb.parse("big: if x > 9 then a\nif x > 5 then b").export(
        "prolog", interactive=interactive
    )

    assert proves(engine, code, "\\+ classify([x=10], b), \\+ classify([x=_], _)")
    assert proves(engine, code, "classify([x=10], C, R), C-R == a-big")
    assert not proves(engine, code, "classify([x=6], a)")


@pytest.mark.parametrize(("row", "kind"), [("x=1", "list"), ("_", "list"), ("[x-1]", "pair")])
def test_a_row_is_a_list_of_pairs(engine, row, kind):
    goal = f"catch((classify({row}, _), fail), error(type_error({kind}, _), _), true)"

    assert proves(engine, rb.parse("if x > 1 then a\notherwise b").export("prolog"), goal)


@pytest.mark.parametrize(
    ("policy", "place", "added"),
    [
        ("first", "decision_rule(r1", "decision_rule(new, Case, b) :- value(Case, city, bath).\n"),
        ("vote", "voting_rule(r1", "voting_rule(new, Case, b, 2) :- value(Case, city, bath).\n"),
        (
            "closest",
            "graded_rule(r1",
            "graded_rule(new, Case, b, S) :- like([trait(1, value(Case, city, bath))], 1/1, S).\n",
        ),
    ],
)
def test_a_rule_added_by_hand_may_test_any_declared_attribute(engine, policy, place, added):
    text = f"target t: {{a, b}}\nattribute x: number\nattribute city: text\npolicy {policy}\n"
    text += "if x > 1 then a"
    rows = [{"x": 2, "city": "bath"}, {"x": 2}, {"x": 2, "city": 7}]

    new, old, wrong = run(engine, text, rows, before(place, added))

    assert (new, old) == (Answer("b", "new"), Answer("a", "r1"))
    assert "type_error(text,7)" in wrong.error
    assert run(engine, text, rows) == [Answer("a", "r1")] * 3


@pytest.mark.parametrize(
    ("added", "says"),
    [
        ("voting_rule(new, Case, a, 1) :- value(Case, typo, _).\n", "existence_error(attribute,"),
        ("voting_rule(new, _, typo, 1).\n", "domain_error(declared_class,"),
    ],
)
def test_a_slip_in_an_added_rule_is_not_silent(engine, added, says):
    (answer,) = run(engine, "policy vote\nif x > 1 then a", [{}], before("voting_rule(r1", added))

    assert says + "typo)" in answer.error


@pytest.mark.parametrize("policy", ["first", "vote", "closest"])
def test_two_thousand_long_rules_load_in_the_default_stacks(engine, policy):
    rng = random.Random(0)
    tests = ([f"a{n} > {rng.random():.3f}" for n in range(6)] for _ in range(2000))
    line = "if like ({}) by 1/2 then {}\n" if policy == "closest" else "if {} then {}\n"
    between = ", " if policy == "closest" else " and "
    text = "".join(f"attribute a{n}: number 0..1\n" for n in range(6)) + f"policy {policy}\n"
    text += "".join(line.format(between.join(each), rng.choice("éb")) for each in tests)
    rows = [{f"a{n}": rng.random() for n in range(6)} for _ in range(5)]

    rules = rb.parse(text + "otherwise c")

    assert engines.get(engine)(rules, rows) == rules.predict(rows).tolist()


def test_more_distinct_texts_than_gnu_prolog_has_atoms(engine):
    answers = run(engine, "if x = v39999 then a", [{"x": f"v{n}"} for n in range(40_000)])

    assert [answer.label for answer in answers] == [None] * 39_999 + ["a"]


def test_a_deployed_file_needs_only_the_entry_point_and_may_print(engine):
    code = ":- initialization((write(hello), nl)).\nclassify(Row, 0.1) :- write(Row), Row = [_].\n"

    assert run(engine, "otherwise 0.1", [{"x": 1}, {}], lambda _: code) == [Answer(0.1), Answer()]


def test_an_edit_to_the_entry_point_is_what_counts(engine):
    edit = before("classify(Row, Class) :-", "classify(_, b) :- !.\n")

    assert run(engine, "otherwise a", [{}], edit) == [Answer("b")]


@pytest.mark.parametrize(
    ("edit", "says"),
    [
        (before("decision_rule(otherwise", "decision_rule(new, _ b).\n"), "(?i)syntax error"),
        (before("decision_rule(otherwise", "decision_rule(new, Case, b).\n"), "(?i)singleton"),
        (lambda code: code + ":- initialization(halt).\n", "stopped while loading"),
        (lambda _: "", "does not define classify/2"),
    ],
)
def test_code_that_does_not_load_cleanly_is_an_error(engine, edit, says):
    with pytest.raises(EngineError, match=says):
        run(engine, "otherwise a", [{}], edit)
