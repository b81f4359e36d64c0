"""Arithmetic on numbers and dates, as formulas, with a caveat where a database's own differs."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING

from sqlglot import exp

from rulebridge.formats.reading import formulas
from rulebridge.formats.reading.source import Refused
from rulebridge.formats.sql.forms import ROUND
from rulebridge.formats.sql.reader.constants import constant, numeric
from rulebridge.formats.sql.reader.guards import guarded, matched
from rulebridge.formats.sql.reader.kinds import Kind
from rulebridge.formats.sql.reader.nodes import Node, arguments, bare, operands
from rulebridge.formats.sql.reader.places import BeyondRules, misfits_at, outside, too_large
from rulebridge.formats.sql.reader.script import NAME_THE_DIALECT, Script
from rulebridge.formats.sql.reader.shapes import fallbacks, only_choice
from rulebridge.formats.sql.vocabulary import DIALECTS
from rulebridge.language.formulas import MAX_DIGITS, MAX_OPERANDS
from rulebridge.model import Domain
from rulebridge.model.formulas import Absent, Call, Day, Formula, Function, Number, Operator

if TYPE_CHECKING:
    from rulebridge.formats.sql.reader.conditions import Conditions

_OPERATORS = {
    exp.Add: Operator.ADD,
    exp.Sub: Operator.SUBTRACT,
    exp.Mul: Operator.MULTIPLY,
    exp.Div: Operator.DIVIDE,
    exp.SafeDivide: Operator.DIVIDE,
}
_OF_ONE_NUMBER: dict[type, Callable[[Formula], Formula]] = {
    exp.Neg: formulas.negative,
    exp.Abs: partial(formulas.call, Function.ABS),
    exp.Floor: partial(formulas.call, Function.FLOOR),
    exp.Ceil: formulas.ceiling,
}
_EXTREMES = {exp.Least: Function.MIN, exp.Greatest: Function.MAX}
_FUNCTIONS = *_OF_ONE_NUMBER, *_EXTREMES, exp.Round, exp.DateDiff
_DAY = re.compile(r"(?i)days?|dd")
_OTHER_UNIT = re.compile(
    r"(?i)(year|quarter|month|week|hour|minute|\w*second)s?|([^d])\2{1,3}|wk|mi"
)

_DECIMALS = (
    "rules calculate with doubles, and this SQL may do so with decimals or 32-bit floats, so a "
    "value right at a threshold may fall on its other side"
)
_REMAINDER = "rules keep the fraction of this quotient, which {} if both sides are whole numbers"
_BY_ZERO = "rules give a missing value for a division by zero, and this SQL may {}"
_HALVES = "rules round halves away from zero, as doubles, and this SQL may round some otherwise"


class Amounts:
    def __init__(self, script: Script, conditions: Conditions) -> None:
        self._script, self._conditions, self._kinds = script, conditions, conditions.kinds
        self._dialect = DIALECTS[script.dialect]
        self._caveat = conditions.discrepancies.caveat
        forms = self._dialect.forms
        years = f"({forms.day_number.format('{1}')} - {forms.day_number}) / {{2}}"
        # How exports spell what SQL has no exact function for.
        idioms: dict[str, Callable[..., Formula | None]] = {
            forms.floor.format(years): self._years,
            ROUND.format(whole=forms.floor.format("abs({0})"), half="{1}"): self._round,
            forms.floor: lambda operand: formulas.call(Function.FLOOR, self.of(operand)),
            forms.without_nan: self.of,
            "{0} + 0e0": self.of,
        }
        self._idioms = {form: idioms[form] for form in idioms if script.is_base and form != "{0}"}

    def is_formula(self, node: Node) -> bool:
        """Whether it is read as one formula, and not case by case."""
        kind = type(node)
        if constant(node) is not None or guarded(node, self._script):
            return False
        if any(matched(node, form, self._script.dialect) for form in self._idioms):
            return True
        if parts := fallbacks(node):
            is_amount = self._script.is_base and self._kinds.of(node) >= Kind.DOUBLE
            return is_amount or any(self.is_formula(bare(part)) for part in parts)
        if kind in _OPERATORS:
            return self._kinds.of(node) > Kind.POINTS
        if kind is exp.DateDiff and _OTHER_UNIT.fullmatch(node.text("unit")):
            return False
        return kind in _FUNCTIONS or bool(_guarded_extreme(node, self._script.dialect))

    def is_arithmetic(self, node: Node) -> bool:
        """Whether it is a formula, or a sum of whole points."""
        is_sum = type(node) in _OPERATORS and constant(node) is None
        return self.is_formula(node) or (is_sum and not guarded(node, self._script))

    def of(self, node: Node, domain: Domain | None = None) -> Formula:
        """With a `domain`, a column counts as cast to that."""
        node = bare(node)
        self._conditions.budget.spend(node)
        with misfits_at(node):
            parts = fallbacks(node)
            if not parts and self.is_arithmetic(node):
                return self._worked_out(node)
            if parts:
                return formulas.call(Function.IF_MISSING, *(self.of(p, domain) for p in parts))
            formula: Formula = Absent()
            cases = self._conditions.expressions.values(node, domain, counted=True)
            for condition, value in reversed(cases):
                formula = formulas.choice(condition, Absent() if value is None else value, formula)
            return formula

    def _worked_out(self, node: Node) -> Formula:
        kind = type(node)
        for form, read in self._idioms.items():
            if (holes := matched(node, form, self._script.dialect)) and (found := read(*holes)):
                return found
        if kind in _OPERATORS:
            return self._operation(node)
        if kind in _EXTREMES:
            return self._extreme(node)
        if extreme := _guarded_extreme(node, self._script.dialect):
            return formulas.call(_EXTREMES[type(extreme)], *map(self.of, arguments(extreme)))
        if kind is exp.DateDiff:
            return self._days(node)
        if kind is exp.Round:
            return self._rounded(node)
        if kind not in _OF_ONE_NUMBER or node.args.get("decimals") or node.args.get("to"):
            raise outside(node, "a formula")
        return _OF_ONE_NUMBER[kind](self.of(node.this))

    def _years(self, start: Node, end: Node, scale: Node) -> Formula | None:
        if numeric(scale) != 10_000:
            return None
        return formulas.call(Function.YEARS, self.of(start, Domain.DATE), self.of(end, Domain.DATE))

    def _round(self, operand: Node, half: Node) -> Formula | None:
        return formulas.call(Function.ROUND, self.of(operand)) if numeric(half) == 0.5 else None

    def _operation(self, node: Node) -> Formula:
        left, right, operator = bare(node.this), bare(node.expression), _OPERATORS[type(node)]
        if next(islice(operands(node, type(node)), MAX_OPERANDS, None), None):
            raise too_large(node)
        kinds = {self._kinds.of(left), self._kinds.of(right)}
        if days := matched(node, "julianday({1}) - julianday({0})", self._script.dialect):
            return formulas.call(Function.DAYS, *map(self.of, days))
        if Kind.DATE in kinds or exp.Interval in (type(left), type(right)):
            if not (self._kinds.is_span(node) and self._dialect.counts_in_days):
                cause = "rules count the days between two dates, and work out no other date"
                raise outside(node, "a formula", cause, BeyondRules)
            return formulas.call(Function.DAYS, self.of(right), self.of(left))
        self.check_doubles(node)
        if operator is Operator.DIVIDE:
            return self._quotient(node, max(kinds))
        return formulas.operation(self.of(left), operator, self.of(right))

    def check_doubles(self, node: Node) -> None:
        """SQLite alone has no numbers but whole ones and doubles."""
        has_decimals = not (self._script.sure and self._script.dialect == "sqlite")
        if has_decimals and self._kinds.of(node) in (Kind.UNKNOWN, Kind.DECIMAL):
            self._caveat(_DECIMALS, node)

    def _quotient(self, node: Node, kind: Kind) -> Formula:
        sure, dialect, divisor = self._script.sure, self._dialect, bare(node.expression)
        if type(divisor) is exp.Nullif and numeric(divisor.expression) == 0:
            divisor = divisor.this
        elif type(node) is exp.Div and not numeric(divisor) and (dialect.by_zero or not sure):
            self._caveat(_BY_ZERO.format(dialect.by_zero if sure else "fail"), node)
        if kind < Kind.DECIMAL and (dialect.drops_remainders or not sure):
            dropping = f"{dialect.language} drops" if sure else "some databases drop"
            if kind < Kind.UNKNOWN:
                message = f"this divides whole numbers, and {dropping} the remainder"
                raise Refused(node, message, "write floor(1.0 * a / b), or 1.0 * a / b to keep it")
            self._caveat(_REMAINDER.format(dropping), node)
        return formulas.operation(self.of(node.this), Operator.DIVIDE, self.of(divisor))

    def _extreme(self, node: Node) -> Formula:
        function, script = _EXTREMES[type(node)], self._script
        parts = list(map(self.of, arguments(node)))
        certain = list(filter(_is_never_missing, parts))
        # Where a dialect passes over NULL, its exports guard against that.
        if len(certain) == len(parts) or (script.is_base and not script.sure):
            return formulas.call(function, *parts)
        if not script.sure:
            message = "databases differ on whether LEAST and GREATEST pass over NULL"
            raise Refused(node, message, NAME_THE_DIALECT)
        is_asked = script.dialect == "snowflake" and node.args.get("ignore_nulls")
        if self._dialect.forms.skips_null or is_asked:
            # A missing argument is replaced by another, which changes nothing.
            other = certain[0] if certain else formulas.call(Function.IF_MISSING, *parts)
            fill = partial(formulas.call, Function.IF_MISSING)
            parts = [part if part in certain else fill(part, other) for part in parts]
        return formulas.call(function, *parts)

    def _rounded(self, node: Node) -> Formula:
        digits = numeric(node.args["decimals"]) if node.args.get("decimals") else 0
        if not isinstance(digits, int) or abs(digits) > MAX_DIGITS or node.args.get("truncate"):
            raise outside(node, "a formula", f"rules round to a fixed {MAX_DIGITS} digits or fewer")
        if self._script.dialect == "sqlite":
            digits = max(digits, 0)
        if digits or not (self._script.sure and self._dialect.rounds_halves_away):
            self._caveat(_HALVES, node)
        return formulas.call(Function.ROUND, self.of(node.this), *([digits] if digits else []))

    def _days(self, node: Node) -> Formula:
        """DATEDIFF counts the midnights that pass, so a timestamp is its day."""
        ends = [
            own.this if type(own) in (exp.TimeStrToTime, exp.TsOrDsToDate) else own
            for own in (node.expression, node.this)
        ]
        # In a dialect that is only guessed, sqlglot may take the unit for a date.
        is_unit = _DAY.fullmatch(ends[1].name) or _OTHER_UNIT.fullmatch(ends[1].name)
        is_misread = is_unit and not self._script.sure
        if is_misread or node.args.get("zone") or not _DAY.fullmatch(node.text("unit") or "day"):
            raise outside(node, "a formula", "rules count only days in this way")
        # With a unit, Spark counts spans of 24 hours.
        domain = None if self._script.dialect == "spark" and node.args.get("unit") else Domain.DATE
        return formulas.call(Function.DAYS, *(self.of(own, domain) for own in ends))

    def shifted(self, node: Node) -> tuple[Node, int]:
        """A date, and the days that are added to it."""
        node = bare(node)
        kind, unit = type(node), ""
        if kind in (exp.DateAdd, exp.DateSub, exp.TsOrDsAdd, exp.Add, exp.Sub):
            unit, amount, start = node.text("unit"), bare(node.expression), node.this
            if type(amount) is exp.Interval:
                unit, amount = amount.text("unit"), amount.this
            elif not unit and self._dialect.counts_in_days and self._kinds.of(start) is Kind.DATE:
                unit = "day"
        if not _DAY.fullmatch(unit) or not re.fullmatch(r"-?\d{1,6}", str(constant(amount))):
            return node, 0
        return start, int(str(constant(amount))) * (-1 if kind in (exp.Sub, exp.DateSub) else 1)


def _guarded_extreme(node: Node, dialect: str) -> Node | None:
    """The call in `CASE WHEN a IS NOT NULL AND b IS NOT NULL THEN least(a, b) END`."""
    guard, call, otherwise = only_choice(node) or (None, None, None)
    if type(call) not in _EXTREMES or otherwise is not None:
        return None
    tested = [matched(test, "{0} IS NOT NULL", dialect) for test in operands(guard, exp.And)]
    return call if tested == [[own] for own in arguments(call) if constant(own) is None] else None


def _is_never_missing(formula: Formula) -> bool:
    if isinstance(formula, Call) and formula.function is Function.IF_MISSING:
        return _is_never_missing(formula.arguments[-1])
    return isinstance(formula, Number | Day)
