"""SQL: one CASE expression. A dialect says how to read a column and to write a literal."""

import math
import re
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from datetime import date
from fractions import Fraction
from typing import ClassVar

from rulebridge.ast import (
    And,
    AtLeast,
    Compare,
    Domain,
    Missing,
    Model,
    Normal,
    OneOf,
    Op,
    Or,
    Policy,
    Value,
)
from rulebridge.diagnostics import choose, log, quote, require_text
from rulebridge.exporters.writer import Clause, Terms, Writer

#: Engines limit the depth of an expression, and a chain of n terms is n deep.
_LONGEST_CHAIN = 50
_LONGEST_SUM = 500
_TRUTH_WORDS = {"f", "false", "no", "t", "true", "yes"}


class Sql(Writer):
    never = "FALSE"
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
        while len(arguments) > _LONGEST_CHAIN:
            starts = range(0, len(arguments), _LONGEST_CHAIN)
            arguments = [self.call(function, arguments[i : i + _LONGEST_CHAIN]) for i in starts]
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
        while len(terms) > _LONGEST_CHAIN:
            starts = range(0, len(terms), _LONGEST_CHAIN)
            terms = [f"({self.chain(terms[i : i + _LONGEST_CHAIN], operator)})" for i in starts]
        return f"{space}{operator} ".join(terms)


class Sqlite(Sql):
    language = "SQLite"
    # SQLite takes a double-quoted name that is no column for text, where backticks fail.
    identifier_quote = "`"
    best = "by_case"
    types: ClassVar[Mapping[Domain, str]] = {
        Domain.NUMBER: "INTEGER or REAL, with no words such as NA",
        Domain.TEXT: "TEXT",
        Domain.BOOLEAN: "1 or 0 (or 'true' or 'false')",
        Domain.DATE: "TEXT that starts with YYYY-MM-DD",
        Domain.ANY: "any type",
    }

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        room = {Policy.FIRST: 60, Policy.VOTE: 40, Policy.CLOSEST: 20}[model.policy]
        for position, name in enumerate(model.names[: len(model.rules)]):
            if max(map(_parser_depth, _conditions(model, position)), default=0) > room:
                reason = f"cannot read a condition as deeply nested as that of rule {quote(name)}"
                raise self.refusal(reason, "split it into several rules")

    def value(self, name: str, *, may_pass_blank: bool = True) -> str:
        # The shell's `.import` stores an empty cell as '' in any column, and all cells as text in
        # a table that it creates. NULLIF also sheds a NOCASE collation.
        value = f"NULLIF({self.identifier(name)}, '')"
        match self.model.inputs[name]:
            case Domain.NUMBER:
                return f"CAST({value} AS REAL)"
            case Domain.DATE:
                return f"substr({value}, 1, 10)"
        return value

    def missing(self, test: Missing) -> Terms:
        return [f"NULLIF({self.identifier(test.attribute)}, '') IS {'NOT ' * test.negated}NULL"]

    def one_of(self, test: OneOf) -> Terms:
        if self.model.inputs[test.attribute] is not Domain.BOOLEAN:
            return super().one_of(test)
        spellings = "1, 'true'" if test.values[0] else "0, 'false'"
        return [f"{self.identifier(test.attribute)} COLLATE NOCASE IN ({spellings})"]

    def fraction(self, number: float) -> str:
        # SQLite 3.40 rounds a literal twice. That misreads one that lies nearly halfway between
        # two doubles, and very small ones.
        if 0 < abs(number) < 1e-200:
            return f"({self.fraction(number * 2.0**500)} * {self.fraction(2.0**-500)})"
        error = abs(Fraction(repr(number)) - Fraction(number))
        spacing = math.ulp(math.nextafter(number, 0))
        return repr(number) if error < 0.49 * spacing or not error else f"{number:.17e}"

    def character(self, code: int) -> str:
        return f"char({code})"


class DuckDb(Sql):
    language = "DuckDB"
    identifier_quote = '"'
    functions: ClassVar[Mapping[str, str]] = {"min": "least", "max": "greatest"}
    # DuckDB would work out the operand of a CASE again for each WHEN.
    best = "by_list"
    types: ClassVar[Mapping[Domain, str]] = {
        Domain.NUMBER: "any number type",
        Domain.TEXT: "VARCHAR or ENUM",
        Domain.BOOLEAN: "BOOLEAN",
        Domain.DATE: "DATE or a timestamp",
        Domain.ANY: "any type",
    }

    def value(self, name: str, *, may_pass_blank: bool = True) -> str:
        column = self.identifier(name)
        match self.model.inputs[name]:
            case Domain.NUMBER:  # NaN is greater than every number here, and FLOAT has 32 bits.
                value, blank = f"{column}::DOUBLE", "'NaN'"
            case Domain.TEXT:
                value, blank = f'{column}::TEXT COLLATE "C"', "''"
            case Domain.DATE:
                return f"{column}::DATE"
            case Domain.BOOLEAN:
                return column
            case Domain.ANY:
                number = f"typeof({column}) IN ('FLOAT', 'DOUBLE')"
                value = (
                    f"CASE WHEN {number} THEN trim({column}::TEXT, '-na') ELSE {column}::TEXT END"
                )
                blank = "''"
        return f"NULLIF({value}, {blank})" if may_pass_blank else value

    def one_of(self, test: OneOf) -> Terms:
        if not all(isinstance(v, str) and v.lower() in _TRUTH_WORDS for v in test.values):
            return super().one_of(test)
        # DuckDB reads a CSV column of such words as BOOLEAN. Left uncast, the words still match.
        column, values = self.identifier(test.attribute), self.literals(test.values)
        listed = f"{column} {'NOT IN' if test.negated else 'IN'} ({values})"
        exact = super().one_of(test)
        return [f"IF(typeof({column}) = 'BOOLEAN', {listed}, {exact[0]})"]

    def literal(self, value: Value) -> str:
        return f"DATE '{value}'" if isinstance(value, date) else super().literal(value)

    def fraction(self, number: float) -> str:
        # Without an exponent, a literal is a DECIMAL, which may convert to another double.
        return repr(number) if "e" in repr(number) else f"{number!r}e0"

    def character(self, code: int) -> str:
        return f"chr({code})"


DIALECTS: Mapping[str, type[Sql]] = {"sqlite": Sqlite, "duckdb": DuckDb}


def export_sql(model: Model, *, dialect: str = "sqlite", table: str | None = None) -> str:
    """The bare expression or, given `table` (`name` or `schema.name`), a whole query."""
    require_text(table=table)
    writer = choose(dialect, DIALECTS, "SQL dialect")(model)
    if dialect == "duckdb" and model.policy is Policy.CLOSEST and len(model.rules) > 500:
        log.warning("DuckDB is slow to plan over 500 graded rules; the other targets are not")
    source = table and ".".join(map(writer.identifier, table.split(".")))
    return writer.render("sql", source=source)


def _conditions(model: Model, position: int) -> list[Normal]:
    if model.policy is not Policy.CLOSEST:
        return [model.conditions[position]]
    rule = model.similarities[position]
    cases = [condition for term in rule.terms for condition, _ in term.cases]
    return cases if rule.required is None else [rule.required, *cases]


def _parser_depth(condition: Normal) -> int:
    """How many of the 100 places on SQLite 3.40's parser stack the connectives can take."""
    match condition:
        case And(parts) | Or(parts):
            return 3 + 3 * (len(parts) > _LONGEST_CHAIN) + max(map(_parser_depth, parts), default=0)
        case AtLeast(_, members):
            deepest = max(_parser_depth(member.condition) for member in members)
            return 6 + 3 * (len(members) > _LONGEST_CHAIN) + deepest
    return 0
