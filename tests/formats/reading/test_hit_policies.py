import pytest

import rulebridge as rb
from rulebridge.formats.reading.decisions import Outcome
from rulebridge.formats.reading.draft import Draft
from rulebridge.formats.reading.formulas import compare
from rulebridge.formats.reading.hit_policies import DecisionTable, OutputColumn, TableRow, add_table
from rulebridge.formats.reading.source import Source
from rulebridge.model import Compare, Op
from rulebridge.model.formulas import Absent, Reference
from rulebridge.model.tidy import ALWAYS

CASES = [{"x": x} for x in (0, 1.5, 3)]


def above(bound):
    return Compare("x", Op.GT, bound)


def read(hit_policy, *rows, default=None, rankings=((), ())):
    draft = Draft(Source("table"))
    body = [TableRow(r[0], r[1:], Outcome("", f"row {n}")) for n, r in enumerate(rows, start=1)]
    outputs = [OutputColumn(name, own) for name, own in zip("yz", rankings, strict=True)]
    last = default and TableRow(ALWAYS, default, Outcome("", "row 9"))
    table = DecisionTable(hit_policy, "cell A1", outputs[: len(rows[0]) - 1], body, last)
    add_table(draft, draft, table)
    return rb.RuleSet(draft.finish(draft.policy, "y")), draft.source.caveats


def answers(rules, name="y"):
    return [None if value != value else value for value in rules.decide(CASES)[name]]


@pytest.mark.parametrize(
    ("hit_policy", "expected"),
    [
        ("FIRST", [None, 5, 5]),
        ("PRIORITY", [None, 5, 7]),
        ("COLLECT MIN", [None, 5, 5]),
        ("COLLECT MAX", [None, 5, 7]),
        ("COLLECT SUM", [None, 5, 12]),
        ("COLLECT COUNT", [0, 1, 2]),
        ("COLLECT", [[], [5], [5, 7]]),
        ("RULE ORDER", [[], [5], [5, 7]]),
        ("OUTPUT ORDER", [[], [5], [7, 5]]),
    ],
)
def test_each_hit_policy_with_and_without_a_default(hit_policy, expected):
    rows, rankings = [(above(1), 5), (above(2), 7)], ([7, 5], ())

    assert answers(read(hit_policy, *rows, rankings=rankings)[0]) == expected
    with_default = answers(read(hit_policy, *rows, default=[9], rankings=rankings)[0])
    assert with_default == [[9] if expected[0] == [] else 9, *expected[1:]]


def test_a_later_column_settles_a_tie_in_priority():
    rows = (above(1), "a", "low"), (above(2), "a", "high"), (ALWAYS, "b", "high")

    rules, _ = read("PRIORITY", *rows, rankings=(["a", "b"], ["high", "low"]))

    assert (answers(rules), answers(rules, "z")) == (["b", "a", "a"], ["high", "low", "high"])


def test_a_row_may_leave_only_its_first_output_empty():
    rules, _ = read("FIRST", (above(2), Absent(), "p"), (above(1), "a", Absent()))

    assert (answers(rules), answers(rules, "z")) == ([None, "a", None], [None, None, "p"])


def test_a_first_row_that_always_fits_is_the_start_of_a_sum():
    rules, _ = read("COLLECT SUM", (ALWAYS, 600), (above(1), Reference("x")), default=[9])

    assert answers(rules) == [600, 601.5, 603]
    assert "start 600" in str(rules)


def test_engines_differ_on_counting_equal_outputs():
    rules, caveats = read("COLLECT COUNT", (above(1), "a"), (above(2), "a"))

    assert answers(rules) == [0, 1, 2]
    assert "Drools counts equal ones once" in "".join(caveats)


def test_comparisons_of_the_same_two_names_are_known_to_be_apart():
    x, w = Reference("x"), Reference("w")
    more = compare(x, Op.GT, w).true, "a"

    assert not read("UNIQUE", more, (compare(w, Op.GE, x).true, "b"))[1]
    assert not read("UNIQUE", more, (compare(w, Op.LT, x).false, "b"))[1]
    assert "both fit" in "".join(read("UNIQUE", more, (compare(w, Op.LE, x).true, "b"))[1])


@pytest.mark.parametrize(
    ("hit_policy", "results", "says"),
    [
        ("ANY", ["a", "q"], "row 2: this row and the one on row 1 give different answers"),
        ("COLLECT SUM", ["a", "q"], "takes one output"),
        ("COLLECT", [Absent(), "q"], "row 2: this row puts null"),
        ("PRIORITY", ["a", "q"], "has no priority"),
    ],
)
def test_what_rules_cannot_follow_is_refused(hit_policy, results, says):
    with pytest.raises(rb.RulebridgeError, match=says):
        read(hit_policy, (above(1), "a", "p"), (above(2), *results))
