"""FEEL's arithmetic, and those of its built-in functions that rules have."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from inspect import signature

from rulebridge._support.diagnostics import quote
from rulebridge.formats.dmn.reader.comparisons import Comparisons
from rulebridge.formats.dmn.reader.feel import day_of, unsupported
from rulebridge.formats.dmn.reader.inputs import ONLY_THE_DAY
from rulebridge.formats.dmn.reader.meanings import (
    Cases,
    Collected,
    Context,
    Items,
    Meaning,
    Steps,
    TimeOfDay,
    Total,
)
from rulebridge.formats.reading import formulas
from rulebridge.formats.reading.formulas import Operand
from rulebridge.formats.reading.lowering import Truth
from rulebridge.formats.reading.source import Misfit
from rulebridge.language.formulas import MAX_DIGITS
from rulebridge.model import Domain, Op, TextMatch
from rulebridge.model.formulas import Absent, Formula, Function, Operator
from rulebridge.model.tidy import ALWAYS

#: The day and the time. A time zone is passed over.
_TIMESTAMP = re.compile(r"(\d{4}-\d\d-\d\d)(?:T(\d\d:[\d:.]+)(?:Z|[+-]\d\d:\d\d|@.*)?)?")
#: The highest power that is spelt out as a product.
_MOST_FACTORS = 12


class Functions:
    def __init__(self, steps: Steps, comparisons: Comparisons) -> None:
        self._steps, self._comparisons = steps, comparisons
        self._built_in: dict[str, Callable[..., Meaning]] = {
            "abs": lambda x: formulas.call(Function.ABS, self.number(x)),
            "ceiling": lambda x: formulas.ceiling(self.number(x)),
            "count": self._count,
            "date": self._date,
            "date and time": self.date_and_time,
            "decimal": self._decimal,
            "floor": lambda x: formulas.call(Function.FLOOR, self.number(x)),
            "get or else": self.if_missing,
            "list contains": self._list_contains,
            "max": lambda *items: self._picked(Function.MAX, _spread(items)),
            "min": lambda *items: self._picked(Function.MIN, _spread(items)),
            "round half up": self._round_half_up,
            "sum": lambda *items: self._sum(_spread(items)),
            **{str(match): partial(comparisons.text_test, match) for match in TextMatch},
        }

    def require(self, name: str) -> None:
        """Refuse a function by its name, before its arguments can hide the cause."""
        if name in ("today", "now"):
            raise Misfit(f"rules have no clock for `{name}()`", "make the day an input")
        if name not in self._built_in:
            raise unsupported(f"the function {quote(name)}")

    def call(self, name: str, arguments: Sequence[Meaning]) -> Meaning:
        function = self._built_in[name]
        try:
            signature(function).bind(*arguments)
        except TypeError:
            raise unsupported(f"{quote(name)} with {len(arguments)} arguments") from None
        return function(*arguments)

    def _of(self, domain: Domain, meaning: Meaning) -> Operand:
        operand = self._steps.operand(meaning)
        self._steps.require(operand, domain, "this takes the type")
        return operand

    def number(self, meaning: Meaning) -> Operand:
        return self._of(Domain.NUMBER, meaning)

    def operation(self, left: Meaning, operator: Operator, right: Meaning) -> Formula:
        domains = {self._steps.domain(left), self._steps.domain(right)}
        if Domain.TEXT in domains and operator is Operator.ADD:
            raise unsupported("the joining of text with `+`")
        if Domain.DATE in domains:
            raise Misfit("rules have no durations", "count days as in `(end - start).days`")
        result = formulas.operation(self.number(left), operator, self.number(right))
        if not self._steps.is_whole(result):
            self._steps.warn_of_decimals()
        return result

    def _chained(self, operator: Operator, items: Sequence[Meaning]) -> Operand:
        result = self.number(items[0])
        for item in items[1:]:
            result = self.operation(result, operator, item)
        return result

    def power(self, base: Meaning, exponent: Meaning) -> Meaning:
        if type(exponent) is not int or not 0 < exponent <= _MOST_FACTORS:
            raise unsupported(f"`**`, except with a fixed exponent from 1 to {_MOST_FACTORS}")
        return self._chained(Operator.MULTIPLY, [self.number(base)] * exponent)

    def _sum(self, items: Sequence[Meaning]) -> Meaning:
        if not items:
            return Absent()
        if len(items) == 1 and isinstance(items[0], Collected):
            return self._steps.add_up(items[0])
        terms = []
        for item in items:
            match item:
                case Cases([(condition, int(points)), (_, 0 as zero)]):
                    if points > 0 and type(points) is type(zero) is int:
                        terms.append((condition, points))
        return Total(terms) if len(terms) == len(items) else self._chained(Operator.ADD, items)

    def _count(self, listed: Meaning) -> Total:
        """Each row that fits adds one item to a table's list."""
        if isinstance(listed, Context) and listed.is_table:
            listed = next(iter(listed.members.values()))
        if not isinstance(listed, Collected) or listed.table.default:
            raise unsupported("`count`, except of the list from a table that has no default")
        self._steps.warn_of_empty_lists()
        return Total([(row.condition, 1) for row in listed.table.rows])

    def _picked(self, function: Function, items: Sequence[Meaning]) -> Formula:
        """A function that gives one of its arguments, which are all numbers or all dates."""
        operands = list(map(self._steps.operand, items))
        domains = set(map(self._steps.domain, operands))
        if domains != {None}:
            domain = Domain.DATE if Domain.DATE in domains else Domain.NUMBER
            operands = [self._of(domain, operand) for operand in operands]
        return formulas.call(function, *operands)

    def if_missing(self, value: Meaning, other: Meaning) -> Meaning:
        if isinstance(other, Absent):
            return value
        if {self._steps.domain(value), self._steps.domain(other)} & {Domain.NUMBER, Domain.DATE}:
            return self._picked(Function.IF_MISSING, [value, other])
        is_null = self._comparisons.compare(value, Op.EQ, Absent())
        return Cases([(is_null.true, other), (ALWAYS, value)])

    def _round_half_up(self, number: Meaning, digits: Meaning = 0) -> Meaning:
        if (places := _digits(digits)) == 0:
            return formulas.call(Function.ROUND, self.number(number))
        self._steps.warn_of_decimals()
        return formulas.call(Function.ROUND, self.number(number), places)

    def _decimal(self, number: Meaning, digits: Meaning) -> Meaning:
        """It takes halves to the even number."""
        if (places := _digits(digits)) < 0:
            raise unsupported("`decimal` with a negative number of digits")
        if places == 0:
            return formulas.half_to_even(self.number(number))
        scaled = self.operation(number, Operator.MULTIPLY, 10**places)
        return self.operation(formulas.half_to_even(scaled), Operator.DIVIDE, 10**places)

    def _list_contains(self, listed: Meaning, item: Meaning) -> Truth:
        if not isinstance(listed, Items | Collected):
            raise unsupported("`list contains` on an input, since a column holds no lists")
        return self._comparisons.among(item, listed)

    def _date(self, given: Meaning) -> Meaning:
        return day_of(given) if isinstance(given, str) else self._of(Domain.DATE, given)

    def date_and_time(self, text: Meaning) -> Meaning:
        """The inputs of rules are days, and each stands for its midnight."""
        self._steps.caveat(ONLY_THE_DAY)
        if not isinstance(text, str):
            return self._date(text)
        found = _TIMESTAMP.fullmatch(text)
        if found is None:
            help = 'write it like `date and time("2024-01-31T00:00:00")`'
            raise Misfit(f"{quote(text)} is not a date and time", help)
        day, is_midnight = day_of(found[1]), not (found[2] or "").strip("0:.")
        return day if is_midnight else TimeOfDay(day)

    def span(self, function: Function, start: Meaning, end: Meaning) -> Formula:
        return formulas.call(function, self._of(Domain.DATE, start), self._of(Domain.DATE, end))

    def whole_years(self, start: Meaning, end: Meaning) -> Meaning:
        """FEEL rounds a backwards duration towards zero, where an age rounds down."""
        backwards = formulas.negative(self.span(Function.YEARS, end, start))
        is_backwards = self._comparisons.compare(end, Op.LT, start).true
        return Cases([(is_backwards, backwards), (ALWAYS, self.span(Function.YEARS, start, end))])


def _spread(arguments: Sequence[Meaning]) -> Sequence[Meaning]:
    """A single list stands for its items."""
    match arguments:
        case [Items(items)]:
            return items
    return arguments


def _digits(digits: Meaning) -> int:
    if type(digits) is not int or abs(digits) > MAX_DIGITS:
        raise unsupported(f"rounding, except to a fixed number of up to {MAX_DIGITS} digits")
    return digits
