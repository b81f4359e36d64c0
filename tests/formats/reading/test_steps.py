"""What a draft makes of formulas and of several steps, whatever language they come from."""

from functools import reduce

import pytest

import rulebridge as rb
from rulebridge.formats import tags
from rulebridge.formats.reading import Source, formulas
from rulebridge.formats.reading.branches import Branch
from rulebridge.formats.reading.decisions import Outcome
from rulebridge.formats.reading.draft import Draft, Local
from rulebridge.formats.reading.lowering import Truth
from rulebridge.formats.reading.source import Misfit
from rulebridge.model import And, Compare, Condition, Let, Missing, Op, normalise
from rulebridge.model.formulas import Absent, Function, Operator, Reference
from rulebridge.model.tidy import ALWAYS, complement
from tests.helpers.bases import CREDIT, random_base
from tests.helpers.imports import assert_base_came_back

A, B, C = map(Reference, "abc")
RATIO = formulas.operation(A, Operator.DIVIDE, B)
OLD = formulas.compare(Reference("age"), Op.GT, 60)


@pytest.mark.parametrize("text", [CREDIT, *map(random_base, range(60))], ids=range(61))
def test_the_normal_form_and_the_tags_hold_a_whole_base(text):
    rules = rb.parse(text)
    model, draft = rules.model, Draft(Source("file"))
    draft.declare(enumerate(tags.declarations(model)))
    for step in (*model.steps, model.main):
        if isinstance(step, Let):
            draft.define(step.name, meaning_of(step, model), 1)
            continue
        found = draft.decision(step.name, 1, step.policy)
        found.outputs = dict.fromkeys(output.name for output in step.outputs)
        found.start, found.probability = step.start_value, step.probability
        flat = model.decision(step.name)
        normal = flat.similarities if step.policy.is_graded else flat.conditions
        for position, own in enumerate(step.outcomes):
            comments = tags.remarks(step, position, named=False)
            weight = getattr(own, "weight", 1)
            outcome = Outcome(own.label, 1, comments, weight=weight, outputs=own.outputs)
            found.default(outcome) if own is step.default else found.rule(normal[position], outcome)

    assert_base_came_back(rb.RuleSet(draft.finish_at(model.name)), rules)


def meaning_of(let, model):
    if not isinstance(let.definition, Condition):
        return let.definition
    scope = {**model.chain.attribute, **model.scope}
    return Truth(*(normalise(let.definition, scope, negate) for negate in (False, True)))


def lines_of(draft, main):
    text = str(rb.RuleSet(draft.finish_at(main)))
    return [line for line in text.splitlines() if line and line != "policy first"]


def lines_with(draft, condition):
    decision = draft.decision("t", 1)
    decision.rule(condition, Outcome("yes", 1))
    return [line for line in lines_of(draft, "t") if not line.startswith("target t")]


@pytest.fixture
def draft():
    return Draft(Source("file"))


def test_guards_that_a_formula_implies_are_dropped(draft):
    guards = Missing("a", True), Compare("b", Op.NE, 0), Missing("c", True)
    condition = And((*guards, formulas.compare(RATIO, Op.GT, 0.4).true))

    assert lines_with(draft, condition)[-1] == "if c is not missing and a / b > 0.4 then yes"


def test_a_guard_stays_where_a_missing_value_is_replaced(draft):
    filled = formulas.call(Function.IF_MISSING, A, 0)
    condition = And((Missing("a", True), formulas.compare(filled, Op.LT, 5).true))

    assert (
        lines_with(draft, condition)[-1] == "if a is not missing and if_missing(a, 0) < 5 then yes"
    )


def test_the_opposite_of_a_comparison_of_columns_is_written_plainly(draft):
    condition = complement(formulas.compare(A, Op.GT, B).true)

    assert lines_with(draft, condition)[-1] == "if a <= b or a is missing or b is missing then yes"


def test_a_type_spreads_through_comparisons(draft, caplog):
    latest = formulas.call(Function.MAX, B, C)
    parts = formulas.compare(A, Op.LT, B), formulas.compare(latest, Op.GT, "2020-01-01")

    assert lines_with(draft, And(tuple(part.true for part in parts))) == [
        *(f"attribute {name}: date" for name in "abc"),
        "if a < b and max(b, c) > 2020-01-01 then yes",
    ]
    assert not caplog.text


@pytest.mark.parametrize(("op", "kind"), [(Op.LT, "number"), (Op.EQ, "text")])
def test_an_open_type_is_that_of_rule_text_and_gets_a_note(draft, caplog, op, kind):
    assert lines_with(draft, formulas.compare(A, op, B).true)[0] == f"attribute a: {kind}"
    assert "does not say what is in `a`, `b`" in caplog.text


def test_points_that_are_added_become_a_sum(draft):
    total = formulas.operation(600, Operator.ADD, formulas.choice(OLD.true, 20, 0))
    late = formulas.choice(Compare("late", Op.GT, 0), A, 0)
    draft.define("score", formulas.operation(total, Operator.SUBTRACT, late), 1)

    assert lines_of(draft, "score")[-4:] == [
        *("policy sum", "start 600"),
        *("if age > 60 then 20", "if late > 0 then -a"),
    ]


def test_a_choice_inside_a_formula_becomes_a_step(draft):
    rate = formulas.choice(OLD.true, Absent(), 2)
    draft.define("fee", formulas.operation(A, Operator.MULTIPLY, rate), 1)

    assert lines_of(draft, "fee")[2:] == [
        *("target fee_part: number", "if age <= 60 or age is missing then 2"),
        *("target fee: number", "otherwise a * fee_part"),
    ]


def test_a_condition_is_a_let_only_if_it_is_unknown_on_a_missing_value(draft):
    draft.define("old", OLD, 1)
    draft.define("surely", OLD.on_missing("age", False), 1)

    assert lines_with(draft, Compare("old", Op.EQ, True))[1:5] == [
        "let old = age > 60",
        *("target surely: {true, false}", "if age > 60 then true", "otherwise false"),
    ]


def test_a_local_name_hides_no_column(draft):
    cents = draft.define(Local("a"), formulas.operation(A, Operator.MULTIPLY, 100), 1)

    assert lines_with(draft, formulas.compare(cents, Op.GT, A).true) == [
        *("attribute a: number", "let a_2 = a * 100", "if a_2 > a then yes")
    ]


def test_a_local_decision_keeps_the_name_of_a_column_that_only_it_reads(draft):
    own = draft.define(Local("age"), [Branch(OLD.true, Outcome("old", 1))], 1)

    assert lines_with(draft, formulas.compare(own, Op.EQ, "old").true)[1:] == [
        *("target age: {old}", "if age > 60 then old", "if age = old then yes")
    ]


def test_a_named_constant_is_never_missing(draft):
    over = formulas.compare(A, Op.GT, draft.define(Local("limit"), 5, 1))

    assert lines_with(draft, complement(over.true))[-1] == "if a <= limit or a is missing then yes"


@pytest.mark.parametrize("op", [Op.EQ, Op.GT])
@pytest.mark.parametrize("factor", [None, 2])
def test_a_step_of_constants_is_a_number_if_a_formula_reads_it(draft, op, factor):
    rate = draft.define("rate", formulas.choice(OLD.true, 1, 0), 1)
    left = formulas.operation(rate, Operator.MULTIPLY, factor) if factor else rate

    assert "target rate: number" in lines_with(draft, formulas.compare(left, op, A).true)


def test_an_answer_that_is_another_decisions_is_written_out(draft):
    band = draft.define("band", [Branch(OLD.true, Outcome("old", 1))], 1)
    draft.define("t", [Branch(ALWAYS, draft.giving(band, Outcome("", 2)))], 2)

    assert lines_of(draft, "t")[-1] == "if band = old then old"


def copying(draft):
    copy = draft.giving(A, Outcome("", 7))
    draft.define("name", [Branch(OLD.true, Outcome("senior", 1)), Branch(ALWAYS, copy)], 1)


def test_copied_text_becomes_an_output(draft):
    copying(draft)

    assert lines_with(draft, Compare("name", Op.EQ, "x"))[2:6] == [
        *("target name_case: {1, 2}", "output name: text"),
        *("if age > 60 then 1 with name = senior", "otherwise 2 with name = `a`"),
    ]


def test_copied_text_cannot_be_the_answer():
    copying(draft := Draft(Source("file", "\n" * 9)))

    with pytest.raises(rb.RulebridgeError, match=r"(?s)the text of a column.*file:7"):
        draft.finish_at("name")


@pytest.mark.parametrize(
    ("target", "names"),
    [("ratio", ["ratio"]), ("other", ["ratio", "other"]), (None, ["ratio", "t"])],
)
def test_the_users_target_chooses_a_step_or_else_renames_the_last(target, names):
    draft = Draft(Source("file", target=target))
    draft.define("t", formulas.compare(draft.define("ratio", RATIO, 1), Op.GT, 1), 2)

    assert draft.finish_at("t").chain.results == names


def test_a_mistake_in_a_step_is_reported_at_its_place():
    draft = Draft(Source("file"))
    draft.define("x", formulas.operation(Reference("y"), Operator.ADD, 1), "cell A1")
    draft.define("y", formulas.operation(Reference("x"), Operator.ADD, 1), "cell A2")

    with pytest.raises(rb.RulebridgeError, match="cell A1: `x` needs its own result"):
        draft.finish_at("y")


def test_a_formula_cannot_double_for_ever():
    with pytest.raises(Misfit, match="more than 400 operands"):
        reduce(lambda formula, _: formulas.call(Function.MAX, formula, formula), range(40), A)
