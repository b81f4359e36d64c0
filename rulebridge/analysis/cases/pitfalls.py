"""The situations in which an export of one test, or of one operation, is likely to go wrong."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date

import numpy as np

from rulebridge._support.diagnostics import shorten
from rulebridge.analysis.cases.jumps import birthdays, roundings
from rulebridge.analysis.cases.situation import Setting, Situation, where
from rulebridge.analysis.crossings.gauges import (
    Sides,
    compared_in,
    corners_of,
    difference,
    names_in,
    predicate_of,
    values_in_block,
)
from rulebridge.analysis.crossings.lines import TINY
from rulebridge.analysis.crossings.sheet import Sheet
from rulebridge.analysis.crossings.values import is_continuous, texts_near, texts_near_part
from rulebridge.language.printer import print_formula
from rulebridge.language.spelling import spell
from rulebridge.model import (
    NO_NUMBER,
    Attribute,
    Domain,
    Has,
    Inline,
    Kind,
    Let,
    Missing,
    Model,
    OneOf,
    Relation,
    Test,
    TextTest,
    Value,
    canonical,
    values_in,
)
from rulebridge.model.formulas import (
    Call,
    Formula,
    Function,
    Number,
    Operation,
    Reference,
    inner_formulas,
)
from rulebridge.runtime.block import Block, Mask
from rulebridge.tables.columns import Floats, as_float

#: How many of the values that a test does not name are tried on it.
_OTHER_VALUES = 12


class Pitfalls:
    def __init__(self, sheet: Sheet) -> None:
        self._sheet, self._chain = sheet, sheet.chain
        self._never_missing = set[str]()
        for step in self._chain.steps:
            self._never_missing.update(own.name for own in step.gives if self._is_sure(step, own))

    def of_test(self, test: Test) -> Iterator[Situation]:
        name, predicate = test.attribute, predicate_of(self._chain, test)
        for sides in compared_in(self._chain, test):
            yield from self._around(sides, "the threshold of")
        if isinstance(predicate, Relation):
            yield from self._missing_operands((predicate.left, predicate.right))
            if not compared_in(self._chain, test):
                yield from self._two_texts(*self._chain.giver[name].uses)
        elif isinstance(predicate, TextTest):
            yield from self._missing_operands([Reference(predicate.attribute)])
            for text in texts_near_part(predicate.text):
                yield from self._texts({predicate.attribute: text})
        else:
            yield from self._missing_operands([Reference(name)])
        if isinstance(test, Missing):
            present = Missing(name, negated=True)
            yield Situation("a value for", where(lambda block: block.holds(present)))
        elif not (compared_in(self._chain, test) or is_continuous(self._chain.attribute[name])):
            yield from self._categories(test)

    def of_operation(self, formula: Formula) -> Iterator[Situation]:
        """Those of its outermost operation or function."""
        operands = inner_formulas(formula)
        yield Situation("ordinary values in", lambda block: _plainness(formula, block))
        yield from self._missing_operands(operands)
        for sides in corners_of(formula):
            if not names_in(difference(sides)):
                continue
            if isinstance(formula, Operation):
                yield from self._divisors(operands[0], sides)
            else:
                yield from self._either_side(sides)
        match formula:
            case Call(Function.ROUND | Function.FLOOR):
                yield from roundings(formula)
            case Call(Function.YEARS, (start, end)):
                yield from birthdays(self._sheet, start, end)
                yield from self._either_side((end, start))

    def _around(self, sides: Sides, what: str) -> Iterator[Situation]:
        """Just below, on and just above the point where the two are equal."""
        for sign, words in ((-1, f"just below {what}"), (0, what), (1, f"just above {what}")):

            def distance(block: Block, sign: int = sign) -> Floats:
                left, right = (values_in_block(side, block) for side in sides)
                sizes = np.where((left == 0) | (right == 0), 1, np.abs(left) + np.abs(right))
                return np.where(np.sign(left - right) == sign, np.abs(left - right) / sizes, np.nan)

            yield Situation(words, distance, self._beside(sides, sign))

    def _divisors(self, dividend: Formula, sides: Sides) -> Iterator[Situation]:
        for sign, around in enumerate(self._around(sides, ""), start=-1):

            def distance(block: Block, around: Situation = around) -> Floats:
                is_telling = np.abs(values_in_block(dividend, block)) > 0
                return around.distance(block) + np.where(is_telling, 0, 1000)

            what = "a divisor near zero in" if sign else "a zero divisor in"
            yield Situation(what, distance, around.settings, is_required=not sign)

    def _beside(self, sides: Sides, sign: int) -> list[Setting]:
        match sides:
            case Reference(name), Number(value) if name in self._sheet.position:
                if self._chain.attribute[name].kind is Kind.DATE:
                    day = min(max(value + sign, as_float(date.min)), as_float(date.max))
                    return [{name: day}]
                if value == 0:
                    return [{name: sign * TINY}]
                return [{name: math.nextafter(value, sign * math.inf) if sign else value}]
        return []

    def _either_side(self, sides: Sides) -> Iterator[Situation]:
        left, right = (shorten(print_formula(side), 40) for side in sides)
        gap = difference(sides)
        for sign, word in ((-1, "below"), (1, "above")):

            def holds(block: Block, sign: int = sign) -> Mask:
                return np.asarray(sign * values_in_block(gap, block) > 0)

            yield Situation(f"`{left}` {word} `{right}` in", where(holds))

    def _missing_operands(self, operands: Sequence[Formula]) -> Iterator[Situation]:
        """It is best if just that one is missing."""
        for operand in dict.fromkeys(operands):
            if self._is_present(operand):
                continue

            def distance(block: Block, operand: Formula = operand) -> Floats:
                others = sum(_is_missing(own, block) for own in operands)
                return np.where(_is_missing(operand, block), others - 1.0, np.nan)

            inputs = sorted(self._sheet.inputs_of(names_in(operand)))
            settings = [dict.fromkeys(own, np.nan) for own in (*zip(inputs), inputs)]
            which = f"a missing `{shorten(print_formula(operand), 40)}` in"
            yield Situation(which if len(operands) > 1 else "no value for", distance, settings[-4:])

    def _categories(self, test: Test) -> Iterator[Situation]:
        name, named = test.attribute, values_in(test)
        attribute, giver = self._chain.attribute[name], self._chain.giver.get(name)
        listed = (True, False) if attribute.domain is Domain.BOOLEAN else attribute.values
        others = [value for value in listed if value not in named][:_OTHER_VALUES]
        given = giver.given_by_outcomes(name) if isinstance(giver, Model) else None
        for value in dict.fromkeys([*named, *others]):
            if given is None or value in given or any(isinstance(own, Inline) for own in given):
                yield self._having({name: value}, f"the value {spell(value)} for")
        if attribute.domain is Domain.TEXT:
            for text in (*texts_near(str(named[0]))[1:], "unseen"):
                yield from self._texts({name: text})

    def _two_texts(self, *names: str) -> Iterator[Situation]:
        texts = [value for name in names for value in self._chain.attribute[name].values]
        for text in [*map(str, texts[:4]), "Café"]:
            for other in texts_near(text):
                for pair in ((text, other), (other, text)):
                    yield from self._texts(dict(zip(names, pair, strict=False)))

    def _texts(self, texts: Mapping[str, str]) -> Iterator[Situation]:
        """Only an input is sure to hold any text."""
        if all(n in self._sheet.position or self._sources(n, Domain.TEXT) for n in texts):
            shown = " and ".join(spell(text, quoted=True) for text in texts.values())
            having = self._having(texts, f"the text {shown} for")
            yield replace(having, is_required=all(name in self._sheet.position for name in texts))

    def _having(self, values: Mapping[str, Value], what: str) -> Situation:
        tests = [OneOf(name, (canonical(value),)) for name, value in values.items()]
        settings: list[Setting] = [{}]
        for name, value in values.items():
            sources = self._sources(name, self._chain.attribute[name].domain)
            cells = [{source: self._sheet.cell(source, value)} for source in sources] or [{}]
            settings = [{**setting, **cell} for setting in settings for cell in cells]
        holds = where(lambda block: np.logical_and.reduce([block.holds(test) for test in tests]))
        return Situation(what, holds, [setting for setting in settings if setting])

    def _sources(self, name: str, domain: Domain) -> list[str]:
        """The inputs whose value it may be, or be a copy of."""
        inputs = (self._chain.attribute[own] for own in sorted(self._sheet.inputs_of([name])))
        return [own.name for own in inputs if own.domain is domain and not is_continuous(own)][:3]

    def _is_sure(self, step: Let | Model, given: Attribute) -> bool:
        """Whether a result is plainly never missing, so that there is no use in looking."""
        if isinstance(step, Let):
            if isinstance(step.definition, Formula):
                return step.name != NO_NUMBER and self._is_present(step.definition)
            return isinstance(step.definition, Has)
        values = (step.start_value, *step.given_by_outcomes(given.name))
        formulas = (value for value in values if isinstance(value, Inline))
        answers = step.policy.is_collecting or not step.may_not_answer
        return answers and None not in values and self._never_missing.issuperset(formulas)

    def _is_present(self, formula: Formula) -> bool:
        if isinstance(formula, Reference):
            return formula.attribute in self._never_missing
        operands = list(map(self._is_present, inner_formulas(formula)))
        if isinstance(formula, Operation) and any(names_in(d) for d, _ in corners_of(formula)):
            return False
        is_filled = isinstance(formula, Call) and formula.function is Function.IF_MISSING
        return any(operands) if is_filled else all(operands)


def _is_missing(formula: Formula, block: Block) -> Mask:
    if isinstance(formula, Reference):
        return block.holds(Missing(formula.attribute))
    return np.isnan(values_in_block(formula, block))


def _plainness(formula: Formula, block: Block) -> Floats:
    """How many operands are such that a wrong operation could give the right result."""
    operands = [values_in_block(own, block) for own in inner_formulas(formula) if names_in(own)]
    plain = sum(np.isin(own, (-1, 0, 1, 2)) * 1.0 + np.isnan(own) for own in operands)
    plain = plain + (operands[0] == operands[-1]) * (len(operands) > 1)
    return np.where(np.isnan(values_in_block(formula, block)), np.nan, plain)
