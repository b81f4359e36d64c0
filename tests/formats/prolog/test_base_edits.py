"""The export of a whole rule base comes back, as it is and after edits."""

import random
import re
from contextlib import suppress

import pytest

import rulebridge as rb
from rulebridge.formats.verify.reference import Reference
from rulebridge.runtime import Decisions
from tests.formats.prolog.test_edits import assert_says, refusal_of
from tests.formats.prolog.test_whole_bases import EVERY_POLICY
from tests.helpers import engines
from tests.helpers.bases import CREDIT, random_base, random_rows
from tests.helpers.expert import changed
from tests.helpers.imports import assert_base_came_back

CODE = rb.parse(CREDIT).export("prolog")
#: A dialogue quotes the rule text, which may come back spelt otherwise.
_QUOTATION = re.compile(r"source_text\(.*")
COMMENTED = """\
# The top.

# In euros.
attribute income: number 0..9000 ask "What is the income?"

# A year of it.
let yearly = 12 * income

# Who can pay.
target able: {yes, no}
# Agreed in March.
locked rich: if yearly > round(income / 7, 2) then yes [yes 9, no 1]
otherwise no [no 4]
# It held.
expect no when income = 0

target decision: {approve, refer}
# For the letter.
output reason: text
aim positive = refer, flag_share = 0.05, decreasing = [income]
costs [refer 2]
# @ is no tag.
if able = yes then approve with reason = "Able"
otherwise refer

# The end.
"""


def as_run(code, seed=0):
    """The import, each of whose results must be the code's wherever that raises no error."""
    back = rb.parse(code, "prolog")
    rows = random_rows(back.model, seed, 150)
    expected = Reference(Decisions.of_rows(back.model, rows)).answers()
    answers = engines.started("swipl").run(back.model, code, rows)
    concluded = re.findall(r"(?m)^conclusion\((\w+),", code)
    for row, ours, theirs in zip(rows, expected, answers, strict=True):
        assert back.caveats or not theirs.error, theirs.error
        for name in [] if theirs.error else concluded:
            assert ours.values[name] == theirs.values[name], (name, row)
    return back


def with_conclusion(fact, clauses, before="conclusion(decision,"):
    code = changed(CODE, before, f"{fact}\n{before}")
    return changed(code, "% By these, ", f"{clauses}\n\n% By these, ")


@pytest.mark.parametrize("seed", range(24))
def test_a_random_rule_base_comes_back(seed):
    rules = rb.parse(random_base(seed))
    code = rules.export("prolog", interactive=seed % 3 == 0, name="own" if seed % 2 else None)

    assert_base_came_back(rb.parse(code, "prolog"), rules)


@pytest.mark.parametrize("text", [CREDIT, COMMENTED, EVERY_POLICY], ids=["credit", "notes", "all"])
@pytest.mark.parametrize("options", [{}, {"interactive": True, "name": "own"}], ids=str)
def test_round_trips_lose_nothing_and_pile_nothing_up(text, options, notes):
    code = rb.parse(text).export("prolog", **options)

    back = rb.parse(code, "prolog")

    assert notes.messages == []
    assert _QUOTATION.sub("", back.export("prolog", **options)) == _QUOTATION.sub("", code)
    assert re.findall("#.*", str(back)) == re.findall("#.*", text)


def test_without_its_comments_it_answers_the_same():
    assert as_run(re.sub(r"(?m)^ *%.*\n", "", CODE)).target == "decision"


def test_a_large_rule_base_comes_back():
    lines = (f"if x / y > {n} and z != j{n} then {n}\n" for n in range(150))
    rules = rb.parse(f"target points: number\npolicy sum\n{''.join(lines)}")
    code = rules.export("prolog")

    assert "assert_rule_base" in code
    assert rb.parse(code, "prolog").export("prolog") == code


def test_the_target_chooses_a_decision():
    assert rb.parse(CODE, "prolog", target="score").target == "score"


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("Burden is Debt / Income", "Burden is 12 * Debt / Income", "let burden = 12 * debt / "),
        ("score_start(_, 600.0)", "score_start(_, 500)", "start 500"),
        ("Score < 560.", "cut_off(C), Score < C.\ncut_off(570).", "let cut_off = 570"),
        ("has(Case, flags, throwaway)", "value(Case, flags, Flags), Flags \\== []", "has"),
        ("has(Case, flags, throwaway)", "value(Case, flags, L), memberchk(young, L)", "young"),
        ("value(Case, score, Score),", "score_of(Case, Score, _),", "if score < 560"),
        ("value(Case, burden, Burden),", "burden_of(Case, Burden),", "> 0.4 then -35"),
        ("    Age < 25.", "    ( Age < 25 ; Age < 21 ).", "if age < 21 then -20"),
        ("    Age < 21.", "    Age < 21, !.", ""),
        ("limit_given(r1, _, 0.0).", "limit_given(r2, _, 100).", "limit = 100"),
        (
            "limit_given(r1, _, 0.0).",
            "limit_given(r2, Case, 100) :- value(Case, debt, D), D > 2.",
            "limit = limit_part",
        ),
        ("limit_given(r1, _, 0.0).", "limit_given(_, _, 1).", "approve with limit = 1"),
        ("target(decision).", "target(score).", ""),
    ],
)
def test_an_edit_gives_what_prolog_gives(old, new, expected):
    code = f":- discontiguous decision_rule/3.\n{changed(CODE, old, new)}"

    assert_says(as_run(code), expected)


@pytest.mark.parametrize(
    ("fact", "clauses", "expected"),
    [
        (
            "conclusion(spare, spare_of/2).",
            "% What is left.\n"
            "spare_of(C, S) :- value(C, income, I), value(C, debt, D), S is I - D.",
            "# What is left.\nlet spare = income - debt",
        ),
        (
            "conclusion(grade, grade/2).",
            "grade(C, good) :- value(C, score, S), S > 570.\ngrade(_, poor).",
            "target grade: {good, poor} | if score > 570 then good\notherwise poor",
        ),
        (
            "conclusion(fee, fee_of/3).",
            "fee_of(C, Fee, Rules) :- by_sum(fee_start, fee_rule, C, Fee, Rules).\n"
            "fee_start(C, S) :- value(C, debt, S).\nfee_rule(youth, C, 5) :- has(C, flags, young).",
            "policy sum\nstart debt",
        ),
    ],
)
def test_a_new_conclusion_comes_back(fact, clauses, expected):
    assert_says(as_run(with_conclusion(fact, clauses)), expected)


def test_a_conclusion_may_look_up_a_class_in_a_table():
    clauses = "tip_of(C, T) :- value(C, decision, D), tip(D, T).\n"
    clauses += "tip(refer, wait).\ntip(decline, go)."
    code = with_conclusion("conclusion(tip, tip_of/2).", clauses, before="conclusion(limit,")

    assert_says(as_run(code), "target tip: {wait, go}")


def test_a_new_output_comes_back():
    clauses = "note_of(C, N) :- from_deciding(decision, note, C, N).\nnote(r2, _, 'Ask again')."
    code = with_conclusion("conclusion(note, note_of/2).", clauses, before="conclusion(limit,")

    assert_says(as_run(code), 'output note: text | note = "Ask again"')


@pytest.mark.parametrize(
    ("old", "new", "says"),
    [
        ("value(Case, age, Age)", "value(Case, flags, Age)", "has not been worked out"),
        ("value(Case, age, Age)", "value(Case, score, Age)", "its own decision"),
        ("has(Case, flags, throwaway)", "value(Case, flags, L), length(L, 2)", "a given item"),
        ("score_rule(r1,", "score_rule(otherwise,", "only as the last clause"),
        ("burden_of/2)", "burdens_of/2)", "did you mean `burden_of/2`"),
        ("target(decision).", "target(verdict).", "must name a conclusion"),
        ("from_deciding(decision,", "from_deciding(score,", "a sum has no outputs"),
        ("SoFar + Term", "SoFar - Term", "`added_up/3` is not as"),
        ("by_first(decision_rule,", "by_vote(decision_rule, [refer],", "`by_vote/5`"),
        ("% Reading a row.", ":- retract(score_start(_, _)).", "can change `score_start/2`"),
    ],
)
def test_an_edit_that_rules_cannot_express_is_refused(old, new, says):
    assert says in refusal_of(changed(CODE, old, new))


def test_a_file_that_is_cut_off_is_refused():
    ends = [found.start() for found in re.finditer("\n\n", CODE)]

    for end in random.Random(0).sample(ends, 20):
        refusal_of(CODE[:end])


@pytest.mark.parametrize("seed", range(30))
def test_damage_is_refused_or_gives_what_prolog_gives(seed):
    rng = random.Random(seed)
    start, end = CODE.index("conclusion(burden,"), CODE.index("% By these, ")
    tokens = list(re.compile(r"[\w.]*\w|\S").finditer(CODE, start, end))
    for _ in range(10):
        old, new = rng.choice(tokens), rng.choice(["", "!", "_", *(own[0] for own in tokens)])
        code = f":- style_check(-singleton).\n{CODE[: old.start()]}{new}{CODE[old.end() :]}"
        with suppress(rb.RulebridgeError):
            as_run(code, seed)
            return
