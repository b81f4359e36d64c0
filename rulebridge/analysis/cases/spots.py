"""The spots of a rule base at which an export can go wrong: its rules, tests and operations."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from rulebridge._support.diagnostics import shorten
from rulebridge.analysis.cases.case import rule_name
from rulebridge.analysis.cases.pitfalls import Pitfalls
from rulebridge.analysis.cases.situation import Situation, where
from rulebridge.analysis.crossings.gauges import (
    Gauge,
    compared_in,
    corners_of,
    formulas_of,
    names_in,
    sign_gauge,
    step_gauge,
)
from rulebridge.analysis.crossings.sheet import Sheet
from rulebridge.language.printer import print_condition, print_formula
from rulebridge.language.spelling import spell
from rulebridge.model import Condition, Inline, Let, Missing, Model, Test, tests_in
from rulebridge.model.formulas import Call, Formula, Function, inner_formulas, parts_of
from rulebridge.runtime.block import Block, Mask
from rulebridge.tables.columns import Floats

#: With how many of the rules below it a rule is made to fire.
_NEIGHBOURS = 3


@dataclass(frozen=True, eq=False)
class Spot:
    #: For people: "`age < 25` in rule r2 of score".
    title: str
    step: Let | Model
    #: The position of the rule that it is, or is in.
    rule: int | None
    #: None for a whole rule.
    part: Test | Formula | None
    #: The keys that its situations read.
    uses: tuple[str, ...]
    situations: Sequence[Situation]
    #: A row comes into a situation where one of these jumps.
    gauges: Sequence[Gauge] = ()


def spots_of(sheet: Sheet, steps: Sequence[Let | Model]) -> Iterator[Spot]:
    """Those of the last step first."""
    pitfalls = Pitfalls(sheet)

    def of_tests(step: Let | Model, rule: int | None, tests: Iterator[Test]) -> Iterator[Spot]:
        place = _place(sheet, step, rule)
        for test in dict.fromkeys(tests):
            giver = sheet.chain.giver.get(test.attribute)
            operands = giver.uses if isinstance(giver, Let) else ()
            uses = [n for n in (test.attribute, *operands) if not sheet.chain.attribute[n].is_list]
            compared = compared_in(sheet.chain, test)
            gauges = [] if giver is None else list(map(sign_gauge, compared))
            title = f"`{shorten(print_condition(test), 80)}` in {place}"
            yield Spot(title, step, rule, test, tuple(uses), [*pitfalls.of_test(test)], gauges)

    for step in reversed(steps):
        if isinstance(step, Model):
            for position, rule in enumerate(step.rules):
                yield _of_rule(sheet, step, position)
                yield from of_tests(step, position, tests_in(rule.condition))
        elif isinstance(step.definition, Condition):
            yield from of_tests(step, None, tests_in(step.definition))
        else:
            parts = (part for _, formula in formulas_of([step]) for part in parts_of(formula))
            for part in dict.fromkeys(parts):
                if inner_formulas(part) and names_in(part):
                    own = list(pitfalls.of_operation(part))
                    title = f"`{shorten(print_formula(part), 80)}`"
                    if not isinstance(step.name, Inline) or str(step.name) != print_formula(part):
                        title += f" in {_place(sheet, step, None)}"
                    yield Spot(title, step, None, part, names_in(part), own, _gauges(part))


def _place(sheet: Sheet, step: Let | Model, rule: int | None) -> str:
    if isinstance(step.name, Inline):
        return f"`{shorten(step.name, 80)}`"
    if isinstance(step, Let) or rule is None:
        return f"let {spell(step.name)}"
    has_several = len(sheet.model.decisions) > 1
    return rule_name(step, rule) + (f" of {spell(step.name)}" if has_several else "")


def _gauges(formula: Formula) -> list[Gauge]:
    if isinstance(formula, Call) and formula.function in _JUMPING:
        return [step_gauge(formula)]
    return list(map(sign_gauge, corners_of(formula)))


_JUMPING = (Function.ROUND, Function.FLOOR, Function.YEARS)


def _of_rule(sheet: Sheet, decision: Model, position: int) -> Spot:
    rule, title = decision.rules[position], _place(sheet, decision, position)
    values = (rule.label, *(value for _, value in rule.outputs))
    taken = tuple(value for value in values if isinstance(value, Inline))
    others = range(position + 1, min(position + 1 + _NEIGHBOURS, len(decision.rules)))
    tested = (
        t.attribute for p in (position, *others) for t in tests_in(decision.rules[p].condition)
    )
    uses = tuple(dict.fromkeys([*tested, *taken]))

    def fires(block: Block, position: int = position) -> Mask:
        """A graded rule may decide any row."""
        if decision.policy.is_graded:
            return np.ones(block.size, bool)
        return block.holds(decision.conditions[position])

    def gaps(block: Block) -> Floats:
        return np.zeros(block.size) + sum(block.holds(Missing(name)) for name in taken)

    situations = [Situation("a row for", lambda block: np.where(fires(block), gaps(block), np.nan))]
    optional = {
        "a missing result of": lambda b: fires(b) & (gaps(b) > 0),
        "a missing result, which does not count, of": lambda b: ~fires(b) & (gaps(b) > 0),
        "a row that escapes": lambda b: ~fires(b),
    }
    for other in others:
        what = f"a row for both {rule_name(decision, other)} and"
        optional[what] = lambda b, other=other: fires(b) & fires(b, other)  # type: ignore[misc]
    for what, holds in list(optional.items())[0 if taken else 2 :]:
        situations.append(Situation(what, where(holds), is_required=False))
    return Spot(title, decision, position, None, uses, situations)
