import subprocess

import pytest

import rulebridge as rb
from rulebridge.formats.running import Answer, EngineError
from tests.helpers import engines
from tests.helpers.strategies import WRONG

BOTH = pytest.mark.parametrize("engine", ["clipspy", "clips"])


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


@pytest.mark.parametrize("interactive", [False, True])
@pytest.mark.parametrize("policy", ["first", "vote", "closest"])
def test_clips_answers_many_cases_at_once_under_any_strategy(clips, load, policy, interactive):
    text = f"policy {policy}\nif x > 9 then a\nif x > 5 then b\notherwise c"
    environment = load(text, interactive=interactive)
    environment.strategy = clips.Strategy.RANDOM
    for x in range(12):
        environment.assert_string(f"(case (id {x}) (x {x}))")

    assert answers(environment) == list("ccccccbbbbaa")


def test_clips_takes_text_as_a_string_or_a_symbol(load):
    environment = load("if home = rent then a\nif home != own then c\notherwise b")
    for number, home in enumerate(['"rent"', "rent", "own", "x"]):
        environment.assert_string(f"(case (id {number}) (home {home}))")

    assert answers(environment) == list("aabc")


def run(engine, text, rows, edit):
    rules = rb.parse(text)
    return engines.started(engine).run(rules.model, edit(rules.export("clips")), rows)


@BOTH
@pytest.mark.parametrize(
    ("policy", "opening", "action"),
    [
        ("first", "(declare (salience 15)) ?case <- (case (t nil)", '(modify ?case (t "b"))'),
        ("vote", "(case (t PENDING)", '(vote "b" 2)'),
        ("closest", "(case (t PENDING)", '(consider "b" 5 (relative-similarity 1 1 1 0))'),
    ],
)
def test_a_rule_added_by_hand_may_test_any_declared_attribute(engine, policy, opening, action):
    text = f"target t: {{a, b}}\nattribute x: number\nattribute city: text\npolicy {policy}\n"
    added = f'(defrule new {opening} (city ?city)) (test (one-of ?city "Bath")) => {action})'
    rows = [{"x": 2, "city": "Bath"}, {"x": 2}]

    given = run(engine, text + "if x > 1 then a", rows, lambda code: code + added)

    assert given == [Answer("b"), Answer("a")]


@BOTH
def test_a_deployed_file_needs_only_the_template_and_may_print(engine):
    code = """(deftemplate case (slot id) (slot x) (slot class))
    (defrule r ?case <- (case (class nil) (x ?x))
       => (printout t "[R1] hello") (modify ?case (class (+ ?x 0.2))))"""
    rows = [{"x": 0.1, "untested": 1}, {"x": "old"}, {"x": 1}]

    first, wrong, last = run(
        engine, "attribute x: number\nattribute untested: number\notherwise 1", rows, lambda _: code
    )

    assert (first, last) == (Answer(0.30000000000000004), Answer(1.2))
    assert "[ARGACCES" in wrong.error


@BOTH
@pytest.mark.parametrize(
    ("edit", "says"),
    [
        (lambda code: code + "(defrule new (case (typo 1)) =>)", "typo"),
        (lambda code: code + "(defrule new (declare (salience 9)) => (exit))", "0 answers"),
        (lambda _: "", "no template case"),
    ],
)
def test_code_that_does_not_load_or_stops_is_an_error(engine, edit, says):
    with pytest.raises(EngineError, match=says):
        run(engine, "otherwise a", [{}], edit)


def test_a_consultation_leaves_the_rules_fit_for_other_cases(load):
    environment = load("otherwise a", interactive=True)

    environment.eval("(consultation)")
    environment.assert_string("(case (id 1))")

    assert answers(environment) == ["a"]


@BOTH
def test_an_answer_that_depends_on_the_strategy_is_an_error(engine):
    rules = rb.parse("if x > 1 then a\nif x > 2 then b\nif x < 0 then c")
    code = rules.export("clips").replace("(salience 20)", "(salience 30)")

    one, both, none = engines.started(engine).run(rules.model, code, [{"x": x} for x in (2, 3, 0)])

    assert (one, none) == (Answer("a"), Answer())
    assert "equal salience" in both.error


def test_start_asks_at_once(tmp_path):
    engines.started("clips")
    code = rb.parse("if age < 18 then no\notherwise yes").export("clips", start=True)
    (tmp_path / "ask.clp").write_text(code, "utf-8")

    said = subprocess.check_output(
        ["clips", "-f2", "ask.clp"], input=b"17\n", cwd=tmp_path, timeout=60
    )

    assert b"Conclusion: class = no" in said
