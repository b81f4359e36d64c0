"""FEEL's arithmetic and built-in functions."""

import re
from collections.abc import Callable, Sequence
from datetime import date
from functools import partial, reduce
from inspect import signature

from rulebridge._support.diagnostics import quote
from rulebridge.formats.dmn.reader.comparisons import Comparisons
from rulebridge.formats.dmn.reader.feel import day_of, unsupported
from rulebridge.formats.dmn.reader.inputs import ONLY_THE_DAY
from rulebridge.formats.dmn.reader.meanings import (
    Cases,
    Collected,
    Context,
    Duration,
    EndOfDay,
    Items,
    Meaning,
    Steps,
    Total,
)
from rulebridge.formats.reading import formulas
from rulebridge.formats.reading.decisions import Outcome
from rulebridge.formats.reading.draft import Local
from rulebridge.formats.reading.formulas import Operand
from rulebridge.formats.reading.hit_policies import DecisionTable, OutputColumn, TableRow
from rulebridge.formats.reading.lowering import Connective, Truth
from rulebridge.formats.reading.source import Misfit
from rulebridge.language.formulas import MAX_DIGITS
from rulebridge.model import Domain, Op, TextMatch
from rulebridge.model.formulas import Absent, Formula, Function, Operator, Reference
from rulebridge.model.tidy import ALWAYS

_TIMESTAMP = re.compile(r"(\d{4}-\d\d-\d\d)(?:T(00:00(?::00(?:\.0+)?)?|23:59:59(?:\.9+)?))?")
_DAYS = re.compile(r"(-?)P(\d{1,9})D")
#: The highest power that is spelt out as a product.
_MOST_FACTORS = 12


class Functions:
    def __init__(self, steps: Steps, comparisons: Comparisons) -> None:
        self._steps, self._comparisons = steps, comparisons

    def require(self, name: str) -> None:
        if name not in _FUNCTIONS:
            raise unsupported(f"the function {quote(name)}")

    def call(self, name: str, arguments: Sequence[Meaning]) -> Meaning:
        function = _FUNCTIONS[name]
        try:
            signature(function).bind(self, *arguments)
        except TypeError:
            raise unsupported(f"{quote(name)} with {len(arguments)} arguments") from None
        return function(self, *arguments)

    def _of(self, domain: Domain, meaning: Meaning) -> Operand:
        operand = self._steps.operand(meaning)
        self._steps.require(operand, domain, "this takes the type")
        return operand

    def _number(self, meaning: Meaning) -> Operand:
        return self._of(Domain.NUMBER, meaning)

    def operation(self, left: Meaning, operator: Operator, right: Meaning) -> Meaning:
        domains = {self._steps.domain(left), self._steps.domain(right)}
        if Domain.TEXT in domains and operator is Operator.ADD:
            if isinstance(left, str) and isinstance(right, str):
                return left + right
            raise unsupported("the joining of text with `+`")
        if isinstance(left, Duration) or isinstance(right, Duration):
            raise unsupported("arithmetic on a duration")
        if Domain.DATE in domains and operator is Operator.SUBTRACT:
            return Duration(self.span(Function.DAYS, right, left), "days")
        result = formulas.operation(self._number(left), operator, self._number(right))
        if not self._steps.is_whole(result):
            self._steps.warn_of_decimals()
        return result

    def negative(self, number: Meaning) -> Meaning:
        if isinstance(number, int | float) and not isinstance(number, bool):
            return -number
        return formulas.negative(self._number(number))

    def power(self, base: Meaning, exponent: Meaning) -> Meaning:
        if type(exponent) is not int or not 0 < abs(exponent) <= _MOST_FACTORS:
            raise unsupported(f"`**`, except with a whole exponent of up to {_MOST_FACTORS}")
        product = self._product(*[self._number(base)] * abs(exponent))
        return product if exponent > 0 else self.operation(1, Operator.DIVIDE, product)

    def _folded(self, operator: Operator, items: Sequence[Meaning]) -> Meaning:
        if not items:
            return Absent()
        first: Meaning = self._number(items[0])
        return reduce(lambda so_far, item: self.operation(so_far, operator, item), items[1:], first)

    def _product(self, *arguments: Meaning) -> Meaning:
        return self._folded(Operator.MULTIPLY, _items(arguments))

    def _sum(self, *arguments: Meaning) -> Meaning:
        if len(arguments) == 1 and isinstance(arguments[0], Collected):
            return self._aggregate(arguments[0], "SUM")
        items, terms = _items(arguments), []
        for item in items:
            match item:
                case Cases([(condition, int(points)), (_, 0 as zero)]):
                    if points > 0 and type(points) is type(zero) is int:
                        terms.append((condition, points))
        is_total = items and len(terms) == len(items)
        return Total(terms) if is_total else self._folded(Operator.ADD, items)

    def _mean(self, *arguments: Meaning) -> Meaning:
        return self.operation(self._sum(*arguments), Operator.DIVIDE, self._count(*arguments))

    def _count(self, *arguments: Meaning) -> Meaning:
        match arguments:
            case [Context(members)] if members and all(
                isinstance(m, Collected) for m in members.values()
            ):
                return self._count(next(iter(members.values())))
            case [Collected() as listed]:
                return self._aggregate(listed, "COUNT")
        if len(arguments) == 1 and not isinstance(arguments[0], Items):
            self._steps.operand(arguments[0])
            raise unsupported("`count` of anything but a list that the file spells out")
        return len(_items(arguments))

    def _extreme(self, *arguments: Meaning, function: Function) -> Meaning:
        if len(arguments) == 1 and isinstance(arguments[0], Collected):
            return self._aggregate(arguments[0], function.name)
        return self._picked(function, _items(arguments))

    def _picked(self, function: Function, items: Sequence[Meaning]) -> Formula:
        operands = list(map(self._steps.operand, items))
        domains = set(map(self._steps.domain, operands))
        if domains != {None}:
            domain = Domain.DATE if Domain.DATE in domains else Domain.NUMBER
            operands = [self._of(domain, operand) for operand in operands]
        return formulas.call(function, *operands)

    def _aggregate(self, listed: Collected, aggregation: str) -> Reference:
        """A second step with the rows of the list's own table."""
        steps, rows = self._steps, list(map(listed.only, listed.table.rows))
        default = listed.table.default and listed.only(listed.table.default)
        name, line = Local(f"{listed.name}_{aggregation.lower()}"), steps.element.line
        if aggregation == "COUNT":
            rows = [TableRow(row.condition, [1], row.outcome) for row in rows]
            default = TableRow(ALWAYS, [int(default is not None)], Outcome(0, line))
        policy = f"COLLECT {aggregation.replace('COUNT', 'SUM')}"
        table = DecisionTable(policy, line, [OutputColumn(name)], rows, default)
        steps.add_table(steps.draft.decision(name, line), table)
        return Reference(name)

    def if_missing(self, value: Meaning, other: Meaning) -> Meaning:
        if isinstance(other, Absent):
            return value
        if {self._steps.domain(value), self._steps.domain(other)} & {Domain.NUMBER, Domain.DATE}:
            return self._picked(Function.IF_MISSING, [value, other])
        is_null = self._comparisons.compare(value, Op.EQ, Absent())
        return Cases([(is_null.true, other), (ALWAYS, value)])

    def _abs(self, number: Meaning) -> Meaning:
        return formulas.call(Function.ABS, self._number(number))

    def _rounded(
        self, number: Meaning, digits: Meaning = 0, *, to_whole: Callable[[Operand], Meaning]
    ) -> Meaning:
        if (places := _digits(digits)) == 0:
            return to_whole(self._number(number))
        there, back = Operator.MULTIPLY, Operator.DIVIDE
        if places < 0:
            there, back = back, there
        scaled = self._number(self.operation(number, there, 10 ** abs(places)))
        return self.operation(to_whole(scaled), back, 10 ** abs(places))

    def round_half_up(self, number: Meaning, digits: Meaning = 0) -> Meaning:
        if (places := _digits(digits)) == 0:
            return formulas.call(Function.ROUND, self._number(number))
        self._steps.warn_of_decimals()
        return formulas.call(Function.ROUND, self._number(number), places)

    def _modulo(self, dividend: Meaning, divisor: Meaning) -> Meaning:
        first, second = self._number(dividend), self._number(divisor)
        times = _floor(formulas.operation(first, Operator.DIVIDE, second))
        multiple = self.operation(second, Operator.MULTIPLY, times)
        return self.operation(first, Operator.SUBTRACT, multiple)

    def _parity(self, number: Meaning, *, remainder: int) -> Truth:
        left = self._number(self._modulo(number, 2))
        return formulas.compare(left, Op.EQ, remainder)

    def _joined(self, *arguments: Meaning, connective: Connective) -> Truth:
        return Truth.joined(connective, list(map(self._steps.truth, _items(arguments))))

    def _text_test(self, text: Meaning, part: Meaning, *, match: TextMatch) -> Truth:
        return self._comparisons.text_test(text, match, part)

    def _list_contains(self, listed: Meaning, item: Meaning) -> Truth:
        if not isinstance(listed, Items | Collected):
            self._steps.operand(listed)
            raise unsupported("`list contains` on an input, since a column holds no lists")
        return self._comparisons.among(item, listed)

    def _date(self, first: Meaning, *others: Meaning) -> Meaning:
        if isinstance(first, str) and not others:
            return day_of(first)
        if len(others) == 2 and all(type(part) is int for part in (first, *others)):
            return day_of(f"{first:04}-{others[0]:02}-{others[1]:02}")
        if others or self._steps.domain(first) is Domain.TEXT:
            raise unsupported("a `date` that is put together from text or numbers")
        return self._of(Domain.DATE, first)

    def _date_and_time(self, text: Meaning) -> Meaning:
        """A test against the first or the last moment of a day needs only the day."""
        self._steps.caveat(ONLY_THE_DAY)
        if not isinstance(text, str):
            return self._date(text)
        found = _TIMESTAMP.fullmatch(re.sub(r"(?<=:\d\d)(Z|[+-]\d\d:\d\d|@.*)$", "", text))
        if found is None:
            help = "compare with the start of a day, as in `T00:00:00`"
            raise Misfit(f"rules have only days, and {quote(text)} has a time of day", help)
        day = day_of(found[1])
        return EndOfDay(day) if (found[2] or "").startswith("23") else day

    def _duration(self, text: Meaning) -> Meaning:
        if not (isinstance(text, str) and (found := _DAYS.fullmatch(text))):
            raise unsupported("a `duration`, other than one of whole days")
        return Duration(int(found[1] + found[2]), "days")

    def at_sign(self, text: str) -> Meaning:
        """`@"2024-01-31"`, and the like."""
        if "P" in text[:2]:
            return self._duration(text)
        return self._date_and_time(text) if "T" in text else day_of(text)

    def span(self, function: Function, start: Meaning, end: Meaning) -> Formula:
        return formulas.call(function, self._of(Domain.DATE, start), self._of(Domain.DATE, end))

    def _years_and_months(self, start: Meaning, end: Meaning) -> Meaning:
        """Backwards too, only whole years count."""
        is_backwards = self._comparisons.compare(end, Op.LT, start).true
        backwards = formulas.negative(self.span(Function.YEARS, end, start))
        forwards = self.span(Function.YEARS, start, end)
        return Duration(Cases([(is_backwards, backwards), (ALWAYS, forwards)]), "years")

    def member(self, whole: Meaning, name: str) -> Meaning:
        if isinstance(whole, Duration) and whole.unit == name:
            return whole.amount
        if name == "year" and self._steps.domain(whole) is Domain.DATE:
            since = self.span(Function.YEARS, date(2000, 1, 1), whole)
            return self.operation(since, Operator.ADD, 2000)
        raise unsupported(f"the property {quote(name)} of this value")

    def _clock(self) -> Meaning:
        raise Misfit("rules have no clock for `today()` or `now()`", "make the day an input")


def _items(arguments: Sequence[Meaning]) -> Sequence[Meaning]:
    is_list = len(arguments) == 1 and isinstance(arguments[0], Items)
    return arguments[0].items if is_list and isinstance(arguments[0], Items) else arguments


def _digits(digits: Meaning) -> int:
    if type(digits) is not int or abs(digits) > MAX_DIGITS:
        raise unsupported(f"rounding, except to a fixed number of up to {MAX_DIGITS} digits")
    return digits


def _floor(number: Operand) -> Formula:
    return formulas.call(Function.FLOOR, number)


def _half_even(number: Operand) -> Meaning:
    fraction = formulas.operation(number, Operator.SUBTRACT, _floor(number))
    half = formulas.call(Function.ROUND, formulas.operation(number, Operator.DIVIDE, 2))
    even = formulas.operation(2, Operator.MULTIPLY, half)
    is_tie = formulas.compare(fraction, Op.EQ, 0.5).true
    return Cases([(is_tie, even), (ALWAYS, formulas.call(Function.ROUND, number))])


_FUNCTIONS: dict[str, Callable[..., Meaning]] = {
    "abs": Functions._abs,
    "all": partial(Functions._joined, connective=Connective.AND),
    "any": partial(Functions._joined, connective=Connective.OR),
    "ceiling": partial(Functions._rounded, to_whole=formulas.ceiling),
    "count": Functions._count,
    "date": Functions._date,
    "date and time": Functions._date_and_time,
    "decimal": partial(Functions._rounded, to_whole=_half_even),
    "duration": Functions._duration,
    "even": partial(Functions._parity, remainder=0),
    "floor": partial(Functions._rounded, to_whole=_floor),
    "get or else": Functions.if_missing,
    "list contains": Functions._list_contains,
    "max": partial(Functions._extreme, function=Function.MAX),
    "mean": Functions._mean,
    "min": partial(Functions._extreme, function=Function.MIN),
    "modulo": Functions._modulo,
    "now": Functions._clock,
    "odd": partial(Functions._parity, remainder=1),
    "product": Functions._product,
    "round half up": Functions.round_half_up,
    "sum": Functions._sum,
    "today": Functions._clock,
    "years and months duration": Functions._years_and_months,
    **{str(match): partial(Functions._text_test, match=match) for match in TextMatch},
}
