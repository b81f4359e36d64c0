"""What all SQL dialects share. A dialect says how to read a column and to write a literal."""

import re
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar

from rulebridge.ast import (
    Compare,
    Domain,
    Missing,
    Model,
    OneOf,
    Op,
    Value,
)
from rulebridge.diagnostics import quote
from rulebridge.exporters.writer import Clause, Terms, Writer

#: Engines limit the depth of an expression, and a chain of n terms is n deep.
LONGEST_CHAIN = 50
_LONGEST_SUM = 500


class Sql(Writer):
    never = "1 = 0"
    identifier_quote: ClassVar[str]
    functions: ClassVar[Mapping[str, str]] = {}
    #: The template macro in sql/best.j2 that picks the answer with the highest score.
    best: ClassVar[str]
    #: The column types that the expression expects, for its header.
    types: ClassVar[Mapping[Domain, str]]

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        classes = model.target.classes
        as_doubles = any(
            isinstance(c, float) or (isinstance(c, int) and abs(c) >= 2**63) for c in classes
        )
        if as_doubles and (long := [c for c in classes if isinstance(c, int) and float(c) != c]):
            raise self.refusal(f"would round the class {long[0]}", "write the classes in quotes")
        seen: dict[bytes, str] = {}
        for name in model.inputs:
            if (other := seen.setdefault(name.encode().lower(), name)) != name:
                reason = f"takes the columns {quote(other)} and {quote(name)} for the same one"
                raise self.refusal(reason, "rename one of them")

    @abstractmethod
    def value(self, name: str, *, may_pass_blank: bool = True) -> str:
        """A column's value, NULL where it is missing.

        A test that no blank (NaN or empty text) passes anyway need not have that done.
        """

    @abstractmethod
    def fraction(self, number: float) -> str:
        """A literal that reads back as the same double."""

    @abstractmethod
    def character(self, code: int) -> str: ...

    def identifier(self, name: str) -> str:
        mark = self.identifier_quote
        return mark + self.holdable(name).replace(mark, 2 * mark) + mark

    def literal(self, value: Value) -> str:
        if isinstance(value, bool):
            return "TRUE" if value else "FALSE"
        if isinstance(value, int):
            return str(value)
        if isinstance(value, float):
            return self.fraction(value)
        # Shells and editors rewrite line ends, so control characters are not left raw.
        pieces = re.split(r"([\x01-\x1f])", self.holdable(str(value)))
        written = [
            self.character(ord(piece)) if index % 2 else "'" + piece.replace("'", "''") + "'"
            for index, piece in enumerate(pieces)
            if piece
        ]
        return written[0] if len(written) == 1 else f"({self.chain(written, '||')})"

    def compare(self, test: Compare) -> Terms:
        value = self.value(test.attribute, may_pass_blank=test.op in (Op.GT, Op.GE))
        return [f"{value} {test.op} {self.literal(test.value)}"]

    def one_of(self, test: OneOf) -> Terms:
        value = self.value(test.attribute, may_pass_blank=test.negated)
        if len(test.values) == 1:
            return [f"{value} {'<>' if test.negated else '='} {self.literals(test.values)}"]
        return [f"{value} {'NOT IN' if test.negated else 'IN'} ({self.literals(test.values)})"]

    def missing(self, test: Missing) -> Terms:
        return [f"{self.value(test.attribute)} {'IS NOT NULL' if test.negated else 'IS NULL'}"]

    def any_of(self, choices: Sequence[Terms]) -> str:
        written = [
            terms[0] if len(terms) == 1 else f"({self.chain(terms, 'AND')})" for terms in choices
        ]
        return f"({self.chain(written, 'OR')})"

    def at_least(self, needed: int, members: Sequence[tuple[int, Terms]]) -> str:
        points = [
            f"CASE WHEN {self.chain(terms, 'AND')} THEN {weight} ELSE 0 END"
            for weight, terms in members
        ]
        return "(" + self.chain(points, "+", "\n      ") + f") >= {needed}"

    def choice(self, cases: Sequence[tuple[Terms, str]], otherwise: str) -> str:
        whens = (f"WHEN {self.chain(terms, 'AND')} THEN {value}" for terms, value in cases)
        return f"CASE {' '.join(whens)} ELSE {otherwise} END"

    def number(self, name: str) -> str:
        return self.value(name, may_pass_blank=False)

    def call(self, function: str, arguments: Sequence[str]) -> str:
        while len(arguments) > LONGEST_CHAIN:
            starts = range(0, len(arguments), LONGEST_CHAIN)
            arguments = [self.call(function, arguments[i : i + LONGEST_CHAIN]) for i in starts]
        # With one argument, SQLite's `min` and `max` are aggregates.
        if len(arguments) == 1 and function != "abs":
            return arguments[0]
        return super().call(self.functions.get(function, function), arguments)

    def relative_similarity(self, clause: Clause) -> str:
        rule = clause.graded
        assert rule is not None
        # Brackets would change the order of the additions, and so their rounding.
        if len(clause.costs) > _LONGEST_SUM:
            reason = f"cannot add the more than {_LONGEST_SUM} members of rule {quote(clause.name)}"
            raise self.refusal(reason, "use fewer columns")
        distance = "\n    + ".join(clause.costs) or "0"
        if clause.terms:
            distance = self.choice([(clause.terms, distance)], str(rule.total))
        reach, floor, scale = (
            self.fraction(float(n)) for n in (rule.reach, rule.floor, rule.threshold.denominator)
        )
        if rule.reach == 0:
            return f"COALESCE(NULLIF(-(\n      {distance}\n    ) / {floor}, 0), 1)"
        margin = f"({reach} - {scale} * (\n      {distance}\n    ))"
        if rule.floor in (0, rule.reach):
            return f"{margin} / {reach}"
        # The margin's sign decides its divisor, and so which of the two quotients is the right one.
        quotients = [f"{margin} / {reach}", f"{margin} / {floor}"]
        return self.call("min" if rule.reach > rule.floor else "max", quotients)

    def chain(self, terms: Terms, operator: str, space: str = " ") -> str:
        while len(terms) > LONGEST_CHAIN:
            starts = range(0, len(terms), LONGEST_CHAIN)
            terms = [f"({self.chain(terms[i : i + LONGEST_CHAIN], operator)})" for i in starts]
        return f"{space}{operator} ".join(terms)
